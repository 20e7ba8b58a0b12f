/* The start of a stream: what a reader must know before the first sample. */
#pragma once

#include "daemon/sample/probes.h"

/* Describes open probes, the machine's packages and the formats of tracepoints. */
int preface_write(struct probes *probes, const struct machine *machine, struct text *out,
		  struct error *error);
