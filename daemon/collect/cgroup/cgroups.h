/* The scheduler's hook, and totals per cgroup from it and from the counters that are open anyway.
 */
#pragma once

#include "daemon/collect/cgroup/tree.h"
#include "daemon/collect/ledger.h"

enum {
	CGROUP_COLUMN_LIMIT = CGROUP_EVENT_LIMIT + CGROUP_TIME_LIMIT + WAIT_BUCKETS
};

/* One for each of the plan's cgroup events, and then for each bucket of its wait-time. */
struct cgroup_column {
	const char *key;
	uint64_t id;
	struct replan_time selected;
	uint64_t weight;
	bool counted;
};

/* What the hook had taken of all CPUs at one time. */
struct hook_cost {
	uint64_t time;
	uint64_t hook;
	uint64_t reads;
};

/* Others only read it. */
struct cgroups {
	const struct plan *plan;
	struct arena arena;
	struct attribution *attribution; /* NULL if it could not be loaded */
	uint64_t hooked_at;
	uint32_t times;		     /* a bit for each enum scheduler_time that it gives */
	struct status without_times; /* why it does not give the others */
	struct cpuset cpus;
	size_t cpu_capacity;
	struct hook_cost costs[2]; /* the older first */

	struct status status; /* of the rows */
	struct cgroup_table table;
	struct cgroup_tree *tree; /* NULL unless rows are wanted and that status is ok */
	struct waits waits;
	struct cgroup_column columns[CGROUP_COLUMN_LIMIT];
	struct column_source sources[CGROUP_COLUMN_LIMIT];
	size_t column_count;
	size_t wait_column; /* if there are buckets, they have its state */
	bool overflow_was_used;
	uint64_t lost;
	uint64_t lost_when_logged;
};

extern const struct status status_no_sched_info;

/* Makes, updates or frees `*holder` as the plan asks. */
void cgroups_reconcile(struct cgroups **holder, struct cgroups_host host, const struct plan *plan,
		       struct ledger *ledger, struct replan_time time);
/* Gives the tables of cgroups and waits new schemas. `cgroups` may be NULL. */
void cgroups_describe(struct cgroups *cgroups, struct frame *frame);
void cgroups_free(struct cgroups *cgroups);

/* A sweep settles each CPU, by this call or by running this program there (-1 if none). */
void cgroups_settle(struct cgroups *cgroups, int cpu);
int cgroups_settle_program(const struct cgroups *cgroups);
/* Then it brings the totals up to date; or up to a noted tick, if `tick` is not NULL. */
void cgroups_collect(struct cgroups *cgroups, struct frame *frame, uint64_t now,
		     const struct noted_tick *tick);
/* NULL if the hook makes none. `cgroups` may be NULL. */
struct notes *cgroups_notes(const struct cgroups *cgroups);
