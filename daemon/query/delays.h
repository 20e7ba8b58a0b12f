/* How long each cgroup's waits for a CPU were in a window, and who ran meanwhile. */
#pragma once

#include "base/lookup.h"
#include "daemon/query/query.h"

/* A row that ran while a cgroup waited. A cgroup's own row stands for its other tasks. */
struct culprit {
	const char *key;
	const char *name;
	double seconds;
};

struct delay {
	double p50, p99;	      /* seconds; NaN if no wait ended in the window */
	ARRAY(struct culprit) behind; /* the largest first */
};

/* Whether the frame has waits per cgroup: 0, or -ENODATA with the reason. */
int delays_check(const struct frame *frame, struct error *error);

/* Takes a query of the cgroups and its result, and returns a delay for each domain. */
const struct delay *delays_find(const struct query *query, const struct result *result,
				struct arena *arena);

/* The two rows of the cgroups' level that a domain of the waits is about. */
struct pair_rows {
	size_t victim;	/* or NOT_FOUND, if its row is gone */
	size_t culprit; /* the same, or for the sum of those that have no pair */
	const char *culprit_key;
};

/* Returns a pair for each domain of the frame's table of waits. */
const struct pair_rows *pair_rows_find(const struct frame *frame, struct arena *arena);
