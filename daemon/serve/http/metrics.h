/* The body of /metrics. */
#pragma once

#include "daemon/serve/http/exposition.h"
#include "daemon/snapshot/monitor.h"

/* Text that depends only on the plan, so that a scrape only fills in numbers. Starts zeroed. */
struct metrics {
	uint64_t plan_number;
	enum exposition_format format;
	struct arena arena;
	struct family *families; /* one for each event */
	struct piece *labels[LEVEL_COUNT];
	struct piece *own; /* what precedes each of the daemon's own numbers, then what follows */
	struct sum *sums;
};

void metrics_write(struct metrics *metrics, struct text *out, enum exposition_format format,
		   const struct monitor *monitor, const struct window *window);
void metrics_free(struct metrics *metrics);

/* The parts that are in files of their own. */
void metrics_write_machine(struct text *out, enum exposition_format format,
			   const struct monitor *monitor);
void metrics_write_cgroups(struct text *out, enum exposition_format format,
			   const struct window *window);
