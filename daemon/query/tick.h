/* A tick's numbers, laid out as the open block's tracks. */
#pragma once

#include "daemon/query/backlog.h"

/* Starts zeroed. It carries over from one tick to the next, so that idle rows cost nothing. */
struct tick {
	const index_array *tracks; /* for each domain, its track or NOT_FOUND */
	size_t width;
	size_t count; /* of the ticks since it was laid out */
	int64_t *numbers;

	/* These have a bit for each number. */
	size_t words;
	uint64_t *written; /* from this tick's entries */
	uint64_t *touched; /* from those or the last tick's */
};

/* For a new schema or block. The tick keeps `tracks`. */
void tick_lay_out(struct tick *tick, const struct schema *schema, const index_array *tracks,
		  size_t track_count);
/* Replaces the last tick's entries. */
void tick_set(struct tick *tick, const struct backlog_entry *entries, size_t count);
void tick_free(struct tick *tick);

static inline int64_t *tick_domain(const struct tick *tick, size_t domain)
{
	return tick->numbers + tick->tracks->items[domain] * tick->width;
}

/* In the first, any number may differ from that of the step before. */
static inline bool tick_is_first(const struct tick *tick)
{
	return tick->count == 1;
}
