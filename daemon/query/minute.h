/* Sums the ticks of one table into a minute, and notes each series' highest. */
#pragma once

#include "daemon/query/backlog.h"
#include "daemon/query/measurement.h"

/* Starts zeroed. */
struct minute {
	uint64_t number; /* of minutes since 1970 */
	uint64_t length; /* of its ticks so far */
	struct text sums;
	struct text scratch;
};

/* Makes room for tracks that the block of minutes has gained. */
void minute_set_tracks(struct minute *minute, const struct schema *schema, size_t count);
/* Adds a tick, which the caller has already added to `length`. `tracks` has each domain's. */
void minute_add_entries(struct minute *minute, const struct schema *schema, const size_t *tracks,
			const struct backlog_entry *entries, size_t count, uint64_t tick_length);
/* The same for the metrics of one domain, from its numbers in the tick. */
void minute_add_metrics(struct minute *minute, const struct schema *schema,
			const struct domain *domain, size_t track, const int64_t *tick,
			uint64_t length);
/* Adds time for which the domain existed, with the sizes that `tick` has. */
void minute_add_time(struct minute *minute, const struct schema *schema, size_t track,
		     const int64_t *tick, uint64_t time);
/* Returns the numbers of all tracks. Only minute_restart() or minute_free() may follow. */
const int64_t *minute_finish(struct minute *minute, const struct schema *schema);
void minute_restart(struct minute *minute);
void minute_free(struct minute *minute);
