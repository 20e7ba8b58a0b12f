/* The blocks that are in memory: recent ticks and minutes, and those that are being filled. */
#pragma once

#include "base/lookup.h"
#include "daemon/store/store.h"

/* The blocks of one table at one resolution. */
struct timeline {
	ARRAY(const struct block *) full; /* oldest first */
	struct block *open;		  /* or NULL */

	/* Of the open block: */
	size_t step_count;
	struct packer packer;
	struct arena arena;
	struct lookup track_of_key;
	index_array record_of_track; /* where in its names each was last described */
	struct block_mark stored;
};

/* Starts zeroed. */
struct history {
	struct timeline timelines[TABLE_COUNT][RESOLUTION_COUNT];
	struct store *store; /* gets every block; or NULL */
};

/* Starts an empty block. None may be open. `width` is that of its tracks. */
void timeline_open(struct timeline *timeline, struct block_id id, const struct text *header,
		   size_t width);
/* The domain's track in the open block, which gets one if it has none. */
size_t timeline_track(struct timeline *timeline, const struct domain *domain);
/* `numbers` and `touched` are for all its tracks, as in pack_step(). */
void timeline_add_step(struct timeline *timeline, uint64_t length, const int64_t *numbers,
		       const uint64_t *touched);
bool timeline_is_full(const struct timeline *timeline);
/* Ends the open block, if there is one. */
void timeline_close(struct timeline *timeline, struct store *store);
/* Keeps the newest blocks that make up `retention`, as far as they fit in `size_limit`. */
void timeline_expire(struct timeline *timeline, uint64_t retention, size_t size_limit);
size_t timeline_size(const struct timeline *timeline);
/* Frees the blocks. None may be open. */
void timeline_clear(struct timeline *timeline);

/* Has the store write all that it does not have yet. */
void history_flush(struct history *history);
