/* Follows the cgroups that come and go, and gives each matched one an account and a row. */
#pragma once

#include <event2/event.h>

#include "daemon/collect/cgroup/charges.h"

struct cgroup_tree;

/* Whoever makes the sweeps. */
struct cgroups_host {
	struct event_base *loop;
	/* NULL if it wants no notes. Else it is called before notices, and for a tick with no note.
	 */
	void (*take_notes)(void *context);
	void *context;
};

/* All of it outlives the tree. */
struct tree_context {
	struct cgroups_host host;
	struct attribution *attribution;
	struct cgroup_table *table;
	const struct column_source *sources; /* one for each of its columns */
	struct waits *waits;
	/* Those that charge. They are settled when many cgroups vanish between two sweeps. */
	const struct cpuset *cpus;
	uint64_t *lost; /* counts the cgroups whose first work, or all of it, went to an ancestor */
};

/* The first cgroup2 mount, which the caller frees; NULL if there is none. */
char *cgroup_find_mount(void);

struct cgroup_tree *cgroup_tree_new(const char *mount, struct tree_context context);
void cgroup_tree_free(struct cgroup_tree *tree);

/* Adds the charges to the rows' fresh counts. With no `tick`, the CPUs have just been settled. */
void cgroup_tree_collect(struct cgroup_tree *tree, const struct noted_tick *tick);
/* Finds each cgroup's row again, after a change of patterns or when the table has room. */
void cgroup_tree_rematch(struct cgroup_tree *tree);
/* The matched cgroups that have no row of their own. */
size_t cgroup_tree_overflow(const struct cgroup_tree *tree);
/* Whether it has settled the CPUs by itself since the last sweep, to get accounts back. */
bool cgroup_tree_settled_cpus(const struct cgroup_tree *tree);
