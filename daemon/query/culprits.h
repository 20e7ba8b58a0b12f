/*
 * Chooses, for each delayed cgroup, the few culprits that get a series of their own. One keeps its
 * place until another has lately cost the cgroup twice as much, so the choice does not flap.
 */
#pragma once

#include "daemon/query/delays.h"

enum {
	/* For each cgroup, besides the cgroup itself and the rest. */
	CULPRIT_SERIES_LIMIT = 5
};

/* A wait is added to just one series, so the rises of a cgroup's series add up to its own. */
struct culprit_series {
	const char *key;
	size_t culprit;	    /* a domain of the cgroups, or NOT_FOUND */
	size_t domain;	    /* of the waits, or NOT_FOUND while the pair has no row */
	uint64_t row_key;   /* of the row that `row_total` is from */
	uint64_t row_total; /* as of the last update */
	uint64_t rise;	    /* of that, in the last update */
	uint128 total;	    /* nanoseconds waited while the series was chosen */
	double recent_wait; /* nanoseconds, of which older ones count for less */
	bool chosen;
	uint64_t chosen_at;   /* the wall time of the frame in which it last became so, or 0 */
	uint128 total_before; /* that frame */
};

struct victim_series {
	const char *key;
	ARRAY(struct culprit_series) series; /* not in the arena; the first is that of the rest */
};

/* Starts zeroed. */
struct culprits {
	struct arena arena;
	uint64_t cgroups_serial, waits_serial;
	uint64_t time;
	uint64_t newest_choice;		     /* the highest `chosen_at` */
	ARRAY(struct victim_series) victims; /* one for each domain of the cgroups */
};

/* Takes in a frame that is no older than the last. It allocates only after a schema has changed. */
void culprits_update(struct culprits *culprits, const struct frame *frame);
void culprits_free(struct culprits *culprits);
