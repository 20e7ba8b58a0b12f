/* How long each row of the cgroups' table waited behind each other, for a limited set of pairs. */
#pragma once

#include <sys/queue.h>

#include "daemon/collect/cgroup/table.h"

enum {
	CULPRITS_PER_ROW = 16,
	PAIR_LIMIT = 4096, /* but a row's pair with "(others)" always fits */
};

/* In place of a row's serial. */
#define CULPRIT_OTHERS UINT64_MAX
#define CULPRIT_IDLE (UINT64_MAX - 1)

struct pair_total {
	struct victim_pairs *victim; /* NULL once it is dropped */
	uint64_t row;		     /* the victim's serial */
	uint64_t culprit;
	uint64_t serial;
	uint64_t total;
	uint64_t weight;   /* its time, of which half is forgotten in each half-life */
	uint32_t position; /* in the table */
	uint16_t quiet;
	bool has_risen;
	/* In the waits' `names`, or NULL until a schema has the pair. */
	const char *key;
	struct label *labels;
};

LIST_HEAD(victim_list, victim_pairs);

/* Starts zeroed. */
struct waits {
	const struct plan *plan; /* its owner sets it; without one nothing is added */

	bool changed;			  /* a pair came or went */
	ARRAY(struct pair_total *) pairs; /* the oldest first */
	ARRAY(struct pair_total *) risen; /* since the last sweep */
	struct victim_list victims[512];  /* hashed by their serials */
	size_t named;			  /* the pairs that count against the limit */
	uint64_t serials;
	uint64_t column;
	const struct schema *names; /* only its arena is used, for what all the schemas share */
	size_t names_count;	    /* of the pairs that are described in it */
	uint64_t halved_at;
	bool has_just_halved;
	bool small_waits_replace;
	uint64_t replaced_at; /* when that was last set */
};

/* `culprit` is a row's serial. */
struct culprit_time {
	uint64_t culprit;
	uint64_t time;
};

void waits_add(struct waits *waits, const struct cgroup_row *row,
	       const struct culprit_time *culprit_times, size_t count);
/* Drops the pairs that are over, and writes the rest to a frame that has its cgroups already. */
void waits_collect(struct waits *waits, struct frame *frame, bool has_new_cgroups, uint64_t now);
/* Drops all pairs. */
void waits_clear(struct waits *waits);

/* describe_waits.c */
struct schema *describe_waits(struct waits *waits, const struct schema *cgroups);
