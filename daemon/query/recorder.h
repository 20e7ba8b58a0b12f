/* Feeds the history: turns each window into a tick, and ticks into minutes. */
#pragma once

#include "daemon/query/minute.h"
#include "daemon/query/tick.h"
#include "daemon/store/history.h"

struct table_recorder {
	const struct schema *schema; /* of the last tick, or NULL */
	struct text statuses;	     /* of its events */
	struct text header;
	/* For each of its domains, the track in the open block; empty if that is to be found. */
	index_array tracks[RESOLUTION_COUNT];
	/* Those of them that an earlier schema had found, and NOT_FOUND for the rest; or empty. */
	index_array known_tracks[RESOLUTION_COUNT];
	struct backlog backlog;
	uint64_t time; /* where its first tick starts */
	struct tick tick;
	struct minute minute;
	uint64_t unadded_time; /* of ticks that minute_add_time() has not had yet */
};

/* Starts zeroed but for the history's store. */
struct recorder {
	struct history history;
	struct table_recorder tables[TABLE_COUNT];
	const struct frame *last; /* where the next tick starts */
	uint64_t time;		  /* the same in wall time, as the blocks have it */
	uint64_t stretch;	  /* 0 until the first */
	uint64_t flush_time;	  /* of the frame that the store last got */
	uint64_t retention;
	bool store_keeps_up; /* it had written everything by the last flush */
};

/*
 * Records the time from the last frame to this one. Ticks stay in memory for `retention`. With 0,
 * a minute of them is kept for the peaks alone, and nothing is stored.
 */
void recorder_add(struct recorder *recorder, const struct frame *frame, uint64_t retention);
/* The last tick up to this time goes to the store with those before it, so must be added at once.
 */
uint64_t recorder_flush_deadline(const struct recorder *recorder);
/* Gives the store its ticks now if that is soon due anyway. */
void recorder_flush_early(struct recorder *recorder);
/* The history with every tick in it. */
struct history *recorder_history(struct recorder *recorder);
/* Gives the store all that it lacks, and frees the memory. The next frame starts anew. */
void recorder_clear(struct recorder *recorder);
