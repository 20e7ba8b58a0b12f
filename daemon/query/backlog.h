/*
 * One table's latest windows as the numbers that the history keeps, but for counts of zero.
 * Packing a tick touches much memory, which is cold after a second. So ticks wait here, and are
 * packed several at a time.
 */
#pragma once

#include "daemon/query/value.h"
#include "daemon/store/block.h"

/* One event's numbers in one domain. */
struct backlog_entry {
	uint32_t domain;
	uint32_t event;
	int64_t amount;
	int32_t uncovered;
	bool absent;
};

struct backlog_tick {
	uint64_t length;
	size_t entry_count;
};

/* Starts zeroed. */
struct backlog {
	ARRAY(struct backlog_tick) ticks;
	ARRAY(struct backlog_entry) entries; /* of each tick in turn */
	/* In the next window, as an absent value may stay so while its cell does not change. */
	bool needs_all_cells;
	struct text scratch;
};

/* `statuses` are those of the table's events. Its sizes get no entries. */
void backlog_add(struct backlog *backlog, struct window window, enum table_id table,
		 const struct status *statuses, uint64_t length);
void backlog_free(struct backlog *backlog);
