/* The scheduler's times in the table of CPUs: from the hook, or else from /proc. */
#pragma once

#include "daemon/kernel/notes.h"
#include "daemon/kernel/proc_times.h"

struct counters;

/* Starts zeroed. The masks have a bit for each enum scheduler_time. */
struct times {
	uint32_t from_hook;
	uint32_t from_proc;
	size_t cpu_count;
	struct cpu_times *rises;
	struct cpu_times *proc_before, *proc_now;
	struct text buffer;
};

/* After the hook has followed a new plan. Notes in the ledger why a time cannot be counted. */
void times_start(struct counters *counters);
/* Adds what has passed to the cells. With no `tick`, the CPUs have just been settled. */
void times_collect(struct counters *counters, uint64_t now, const struct noted_tick *tick);
void times_stop(struct times *times);
