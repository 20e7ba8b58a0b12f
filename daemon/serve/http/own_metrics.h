/* The series of /metrics that are about the daemon itself. */
#pragma once

#include "daemon/frame/frame.h"
#include "daemon/serve/http/exposition.h"

/* Starts zeroed, is for one format only, and is freed with its arena. */
struct own_metrics {
	struct arena arena;
	struct piece *starts; /* what precedes each number */
};

/* `line_end` is that of a total. */
void own_metrics_write(struct own_metrics *own, struct text *out, enum exposition_format format,
		       struct piece line_end, const struct frame *frame);
