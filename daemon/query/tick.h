/* A tick's numbers, laid out as the open block's tracks. */
#pragma once

#include "daemon/query/backlog.h"

/* Starts zeroed. It carries over from one tick to the next, so that idle rows cost nothing. */
struct tick {
	const struct schema *schema;
	const index_array *tracks; /* for each domain, its track or NOT_FOUND */
	size_t track_count;
	size_t width;
	struct text numbers;
	struct text states;	  /* of the tracks */
	index_array active;	  /* the domains that have entries */
	ARRAY(int64_t *) written; /* the numbers of each entry */
	bool is_first;
};

/* For a new schema or block. The tick keeps both pointers. */
void tick_lay_out(struct tick *tick, const struct schema *schema, const index_array *tracks,
		  size_t track_count);
/* Replaces the last tick's entries. With `all_active`, every domain is listed in `active`. */
void tick_set(struct tick *tick, const struct backlog_entry *entries, size_t count,
	      bool all_active);
void tick_free(struct tick *tick);

static inline int64_t *tick_track(const struct tick *tick, size_t track)
{
	int64_t *numbers = (void *)tick->numbers.data;

	return numbers + track * tick->width;
}

/* For each track, 0 if its numbers are those of the last tick. */
static inline const char *tick_touched(const struct tick *tick)
{
	return tick->states.data;
}
