/* Sums the ticks of one table into a minute, and notes each series' highest. */
#pragma once

#include "daemon/query/measurement.h"
#include "daemon/query/tick.h"

/* Starts zeroed. */
struct minute {
	uint64_t number; /* of minutes since 1970 */
	uint64_t length; /* of its ticks so far */
	struct text sums;
	struct text scratch;
};

/* Makes room for tracks that the block of minutes has gained. */
void minute_set_tracks(struct minute *minute, const struct schema *schema, size_t count);
/* `tracks` has each domain's, and `numbers` has been set to the entries. */
void minute_add_tick(struct minute *minute, const struct schema *schema, const size_t *tracks,
		     const struct backlog_entry *entries, struct backlog_tick tick,
		     const struct tick *numbers);
/* Adds time for which the domain existed, with the sizes that `tick` has. */
void minute_add_time(struct minute *minute, const struct schema *schema, size_t track,
		     const int64_t *tick, uint64_t time);
/* Returns the numbers of all tracks. Only minute_restart() or minute_free() may follow. */
const int64_t *minute_finish(struct minute *minute, const struct schema *schema);
void minute_restart(struct minute *minute);
void minute_free(struct minute *minute);
