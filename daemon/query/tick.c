#include "daemon/query/tick.h"

#include <math.h>

#include "base/lookup.h"

static void set_sizes(struct tick *tick, const struct schema *schema, size_t position)
{
	const struct schema_event *event = &schema->events.items[position];
	AUTO_FREE struct value *values = xcalloc(tick->tracks->count, sizeof(*values));

	values_sum(&(struct frame_table){ .schema = schema }, NULL, event, schema->history_level,
		   values);
	for (size_t domain = 0; domain < tick->tracks->count; domain++)
		if (tick->tracks->items[domain] != NOT_FOUND)
			tick_domain(tick, domain)[track_position(TICKS, position)] =
				llrint((double)values[domain].total / block_amount_unit(event));
}

void tick_lay_out(struct tick *tick, const struct schema *schema, const index_array *tracks,
		  size_t track_count)
{
	size_t width = track_width(TICKS, schema), words = howmany(track_count * width, 64);

	tick_free(tick);
	*tick = (struct tick){ .tracks = tracks,
			       .width = width,
			       .numbers = xcalloc(track_count * width, sizeof(int64_t)),
			       .words = words,
			       .written = xcalloc(words, sizeof(uint64_t)),
			       .touched = xcalloc(words, sizeof(uint64_t)) };
	for (size_t track = 0; track < track_count; track++)
		tick->numbers[track * width] = ABSENT_THROUGHOUT;
	FOR_EACH(track, tracks)
		if (*track != NOT_FOUND)
			tick->numbers[*track * width] = 0;
	for (size_t event = 0; event < schema->events.count; event++)
		if (schema->events.items[event].kind == EVENT_SIZE)
			set_sizes(tick, schema, event);
}

static void clear_written(const struct tick *tick)
{
	for (size_t word = 0; word < tick->words; word++) {
		for (uint64_t left = tick->written[word]; left; left &= left - 1)
			tick->numbers[word * 64 + (size_t)__builtin_ctzll(left)] = 0;
		tick->touched[word] = tick->written[word];
		tick->written[word] = 0;
	}
}

static inline void write_number(const struct tick *tick, size_t position, int64_t value)
{
	if (value == 0)
		return;
	tick->numbers[position] = value;
	tick->written[position / 64] |= UINT64_C(1) << position % 64;
	tick->touched[position / 64] |= UINT64_C(1) << position % 64;
}

void tick_set(struct tick *tick, const struct backlog_entry *entries, size_t count)
{
	/* No number that is stored can alias a copy. */
	const struct tick copy = *tick;
	const size_t *tracks = tick->tracks->items;

	tick->count++;
	clear_written(&copy);
	for (const struct backlog_entry *entry = entries; entry < entries + count; entry++) {
		if (tracks[entry->domain] == NOT_FOUND)
			continue;

		size_t first =
			tracks[entry->domain] * copy.width + track_position(TICKS, entry->event);

		write_number(&copy, first + NUMBER_AMOUNT, entry->amount);
		write_number(&copy, first + NUMBER_UNCOVERED, entry->uncovered);
		write_number(&copy, first + NUMBER_MISSED, entry->absent ? ABSENT_THROUGHOUT : 0);
	}
}

void tick_free(struct tick *tick)
{
	free(tick->numbers);
	free(tick->written);
	free(tick->touched);
}
