/* Makes the open counters match a plan, sweeps them, and owns the totals. */
#pragma once

#include "daemon/collect/cgroup/cgroups.h"
#include "daemon/collect/group.h"
#include "daemon/collect/idle.h"
#include "daemon/collect/ledger.h"
#include "daemon/collect/polling.h"
#include "daemon/collect/times.h"
#include "daemon/collect/turns.h"

typedef ARRAY(struct group *) group_array;

/* Starts zeroed but for the first five members. Others only read it, but for `cpus_moved`. */
struct counters {
	struct event_base *loop;
	/* Or NULL. Called often while many counters are being opened. */
	void (*still_working)(void);
	/* Or NULL. Called from the loop when `repair_at` has come without a sweep. */
	void (*repair_due)(void *context);
	void (*take_notes)(void *context); /* see struct cgroups_host */
	void *context;
	const struct plan *plan;
	struct ledger ledger;
	struct frame *now;   /* the latest sweep; to keep it, become a holder */
	group_array groups;  /* by CPU */
	struct peek *peek;   /* over the peeked groups' counters in order, or NULL */
	struct batch *batch; /* the same for the batched ones */
	struct notes *notes; /* NULL unless a note has all that a sweep reads */
	struct idle_cpus idle;
	struct cgroups *cgroups; /* NULL if the plan needs no hook */
	struct times times;
	struct target_counters *target; /* counts in place of `groups`, or NULL */
	struct turns turns;
	bool caller_takes_turns; /* its pinned counters are no reason to plan again */
	struct polling polling;
	size_t open_count;
	index_array without_counter; /* cells that are wanted and have no counter */
	/* From this time on, planning again may mend something. UINT64_MAX if nothing is amiss. */
	uint64_t repair_at;
	struct cpuset starved; /* where a group that could be split does not run */
	bool has_starved;
	index_array crowded; /* the plan's groups that have long been running too little */
	bool pmu_changed;    /* others have taken or released counters since the last reconcile */
	bool cpus_moved;     /* set by whoever hears of a hotplug, for the next reconcile */
	uint64_t repair_delay;
};

/*
 * Closes and opens what differs, and ends with a sweep. The previous plan must still exist,
 * and the notes be stopped and taken.
 * `reloaded` says that evsels which the plan lacks are gone for good.
 */
void counters_reconcile(struct counters *counters, const struct plan *plan, bool reloaded);
/* Tells the planner which of the open groups do not run as they should. */
void counters_advise(const struct counters *counters, struct plan_input *input);
void counters_sweep(struct counters *counters);
/* The same, but CPUs that have been idle since the last sweep sleep on. */
void counters_sweep_busy_cpus(struct counters *counters);
/* The same as of the first note, which it drops. */
void counters_sweep_noted(struct counters *counters);
void counters_close(struct counters *counters);

/* For this folder. Before it writes to the cells, it must be the latest frame's only holder. */
void counters_own_frame(struct counters *counters);

static inline struct cell *counters_cells(const struct counters *counters)
{
	return counters->now->tables[TABLE_CPUS].cells;
}

/* Notes that the cells of a stopped group have no counter now. */
void counters_note_stopped(struct counters *counters, const struct group *group);
