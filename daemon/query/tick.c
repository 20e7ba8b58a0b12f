#include "daemon/query/tick.h"

#include <math.h>

#include "base/lookup.h"

enum track_state {
	UNTOUCHED,
	CLEARED,
	ACTIVE
};

static void set_sizes(struct tick *tick, size_t position)
{
	const struct schema *schema = tick->schema;
	const struct schema_event *event = &schema->events.items[position];
	AUTO_FREE struct value *values = xcalloc(tick->tracks->count, sizeof(*values));

	values_sum(&(struct frame_table){ .schema = schema }, NULL, event, schema->history_level,
		   values);
	for (size_t domain = 0; domain < tick->tracks->count; domain++)
		if (tick->tracks->items[domain] != NOT_FOUND)
			tick_track(tick,
				   tick->tracks->items[domain])[track_position(TICKS, position)] =
				llrint((double)values[domain].total / block_amount_unit(event));
}

void tick_lay_out(struct tick *tick, const struct schema *schema, const index_array *tracks,
		  size_t track_count)
{
	size_t width = track_width(TICKS, schema), size = track_count * width * sizeof(int64_t);

	tick->schema = schema;
	tick->tracks = tracks;
	tick->track_count = track_count;
	tick->width = width;
	tick->active.count = tick->written.count = 0;
	tick->is_first = true;
	memset(text_reserve(&tick->numbers, size), 0, size);
	for (size_t track = 0; track < track_count; track++)
		*tick_track(tick, track) = ABSENT_THROUGHOUT;
	FOR_EACH(track, tracks)
		if (*track != NOT_FOUND)
			*tick_track(tick, *track) = 0;
	for (size_t event = 0; event < schema->events.count; event++)
		if (schema->events.items[event].kind == EVENT_SIZE)
			set_sizes(tick, event);
}

static void activate(struct tick *tick, size_t domain)
{
	size_t track = tick->tracks->items[domain];

	if (track == NOT_FOUND || tick->states.data[track] == ACTIVE)
		return;
	tick->states.data[track] = ACTIVE;
	*ARRAY_PUSH(NULL, &tick->active) = domain;
}

void tick_set(struct tick *tick, const struct backlog_entry *entries, size_t count, bool all_active)
{
	const size_t *tracks = tick->tracks->items;

	memset(text_reserve(&tick->states, tick->track_count), tick->is_first ? CLEARED : UNTOUCHED,
	       tick->track_count);
	FOR_EACH(domain, &tick->active)
		tick->states.data[tracks[*domain]] = CLEARED;
	FOR_EACH(numbers, &tick->written)
		memset(*numbers, 0, TICK_WIDTH * sizeof(**numbers));
	tick->active.count = tick->written.count = 0;
	for (size_t domain = 0; (all_active || tick->is_first) && domain < tick->tracks->count;
	     domain++)
		activate(tick, domain);
	tick->is_first = false;
	for (const struct backlog_entry *entry = entries; entry < entries + count; entry++) {
		int64_t *numbers = tick_track(tick, tracks[entry->domain]) +
				   track_position(TICKS, entry->event);

		numbers[NUMBER_AMOUNT] = entry->amount;
		numbers[NUMBER_UNCOVERED] = entry->uncovered;
		numbers[NUMBER_MISSED] = entry->absent ? ABSENT_THROUGHOUT : 0;
		*ARRAY_PUSH(NULL, &tick->written) = numbers;
		activate(tick, entry->domain);
	}
}

void tick_free(struct tick *tick)
{
	text_free(&tick->numbers);
	text_free(&tick->states);
	free(tick->active.items);
	free(tick->written.items);
}
