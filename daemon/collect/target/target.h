/*
 * Counts a plan on tasks or on a cgroup, into the table of CPUs. A cgroup has counters on each CPU.
 * A task's follow it everywhere, and feed the cell of their evsel's first CPU.
 */
#pragma once

#include "daemon/collect/counters.h"
#include "daemon/collect/scale.h"

/* Inheritance keeps no group whole while it is being opened, so each member is read by itself. */
struct target_counter {
	int fd;
	uint32_t cell; /* or NO_CELL */
	size_t group;  /* in the plan */
	size_t clock;  /* its thread's or its CPU's */
	bool leads;
	bool slow_to_close;
	struct counts last;
};

/* How long a thread and its offspring ran, or a cgroup on one CPU, whichever groups were on. */
struct target_clock {
	int fd; /* or -1 */
	uint64_t last;
	uint64_t rise;
};

struct target_counters {
	struct arena arena;
	struct target target;
	int cgroup_fd;
	int refusal; /* -errno if there is nothing to count on */

	ARRAY(struct target_counter) open;
	ARRAY(struct target_clock) clocks;
	struct counts *rises, *carried; /* for each cell */
	uint64_t collected_at;

	struct attribution *hook; /* if the plan has the scheduler's times */
	bool is_root_cgroup;

	bool *is_on; /* for each of the plan's groups */
	struct event *timer;
	unsigned switches;
	uint64_t turn_time; /* in this round */
	bool resting;	    /* the daemon's own events have their turn */
	bool paused;
};

/* target.c */
/* For the next reconcile. It takes over `cgroup_fd`, which is -1 for tasks. */
void target_set(struct counters *counters, const struct target *wanted, int cgroup_fd);
/* Opens everything anew. Tasks that only inherited the old counters are then no longer counted. */
void target_reconcile(struct counters *counters, const struct plan *plan);
/* Whether that found anything to count on: 0 or -ESRCH. */
int target_check(const struct counters *counters, struct error *error);
void target_free(struct target_counters *target);

/* read.c */
void target_collect(struct counters *counters, uint64_t now);

/* times.c: the scheduler's times, from a hook of the target's own. */
void target_times_start(struct counters *counters);
/* `ret` gets what has passed of each enum scheduler_time. Returns false if some of it was missed.
 */
bool target_times_take(struct counters *counters, uint64_t *ret);

/* rotation.c */
void rotation_reset(struct counters *counters);
void rotation_start(struct counters *counters);
/* Releases the tasks' hardware counters, or takes them again. */
void rotation_pause(struct counters *counters, bool paused);
