#include "daemon/query/backlog.h"

#include <math.h>

#include "base/lookup.h"

#define LARGEST_AMOUNT (UINT64_C(1) << 62)

/* Totals are rounded, and not their differences, so that the errors do not add up. */
static inline int64_t exact_amount(uint128 before, uint64_t count, const struct schema_event *event)
{
	if (!block_keeps_microseconds(event))
		return (int64_t)count;
	return (int64_t)((count + (uint64_t)(before % MICROSECOND)) / MICROSECOND);
}

static int32_t uncovered_part(double running, double expected)
{
	return running < expected ? (int32_t)lrint((1 - running / expected) * WHOLE) : 0;
}

/* `uncovered` is ABSENT_THROUGHOUT for an event that has no value. */
static inline void push_entry(struct backlog *backlog, const struct schema *schema, size_t event,
			      size_t domain, int64_t amount, int32_t uncovered)
{
	if (amount == 0 && uncovered == 0 && schema->events.items[event].kind == EVENT_COUNTER)
		return;

	struct backlog_entry *entry = ARRAY_PUSH(NULL, &backlog->entries);

	entry->domain = domain;
	entry->event = event;
	entry->amount = amount;
	entry->uncovered = MAX(uncovered, 0);
	entry->absent = uncovered == ABSENT_THROUGHOUT;
	backlog->needs_all_cells |= entry->absent;
}

/* Anyone may read the history, so its values are those for a caller without privilege. */
static void add_value(struct backlog *backlog, const struct schema *schema, size_t position,
		      size_t domain, struct value *value)
{
	const struct schema_event *event = &schema->events.items[position];

	values_round_to_joules(value, 1, event);

	double amount = value_raw_amount(value, event);
	int32_t uncovered = uncovered_part(value->running, value->expected);

	if (isnan(amount) || fabs(amount) >= LARGEST_AMOUNT * MIN(block_amount_unit(event), 1))
		push_entry(backlog, schema, position, domain, 0, ABSENT_THROUGHOUT);
	else if (event->kind == EVENT_COUNTER && !value->inexact && amount == (double)value->count)
		push_entry(backlog, schema, position, domain,
			   exact_amount(value->total - value->count, (uint64_t)value->count, event),
			   uncovered);
	else
		push_entry(backlog, schema, position, domain,
			   llrint(amount / block_amount_unit(event)), uncovered);
}

/* Nearly every cell was measured throughout, and needs none of a value's estimates. */
static inline void add_change(struct backlog *backlog, const struct schema *schema, size_t position,
			      size_t row, const struct cell *to, const struct cell *from)
{
	const struct schema_event *event = &schema->events.items[position];
	uint64_t expected = to->expected - from->expected, running = to->running - from->running;
	uint128 count = to->total - from->total;

	if (to->state != CELL_COUNTING || from->state != CELL_COUNTING ||
	    to->measured - from->measured != expected || count >= LARGEST_AMOUNT ||
	    event->joule > 0) {
		struct value value = value_of_cell(to, from);

		add_value(backlog, schema, position, row, &value);
		return;
	}
	push_entry(backlog, schema, position, row,
		   exact_amount(from->total, (uint64_t)count, event),
		   running < expected ? uncovered_part((double)running, (double)expected) : 0);
}

static bool has_entries(const struct schema *schema, const struct status *statuses, size_t event)
{
	return statuses[event].state == STATE_OK && schema->events.items[event].kind != EVENT_SIZE;
}

static void add_all_values(struct backlog *backlog, struct window window, enum table_id table,
			   const struct status *statuses)
{
	const struct frame_table *to = &window.to->tables[table];
	const struct schema *schema = to->schema;
	size_t domains = schema->levels.items[schema->history_level].domains.count;
	struct value *values = (void *)text_reserve(&backlog->scratch, domains * sizeof(*values));
	AUTO_FREE struct cell *converted = NULL;
	const struct cell *before = window_start_cells(window, table, &converted);

	for (size_t event = 0; event < schema->events.count; event++) {
		if (!has_entries(schema, statuses, event))
			continue;
		values_sum(to, before, &schema->events.items[event], schema->history_level, values);
		for (size_t domain = 0; domain < domains; domain++)
			add_value(backlog, schema, event, domain, &values[domain]);
	}
}

static void add_changed_values(struct backlog *backlog, const former_cell_array *changes,
			       const struct frame_table *to, const struct status *statuses)
{
	const struct schema *schema = to->schema;
	const struct cell *cells = frame_table_cells(to);
	uint32_t rows = (uint32_t)schema->rows.count;
	size_t *event_of_column =
		(void *)text_reserve(&backlog->scratch, schema->columns.count * sizeof(size_t));

	for (size_t column = 0; column < schema->columns.count; column++)
		event_of_column[column] = NOT_FOUND;
	for (size_t event = 0; event < schema->events.count; event++)
		if (has_entries(schema, statuses, event))
			event_of_column[*schema->events.items[event].columns.items] = event;
	FOR_EACH(former, changes) {
		size_t event = event_of_column[former->position / rows];

		if (event != NOT_FOUND)
			add_change(backlog, schema, event, former->position % rows,
				   &cells[former->position], &former->cell);
	}
}

void backlog_add(struct backlog *backlog, struct window window, enum table_id table,
		 const struct status *statuses, uint64_t length)
{
	const struct frame_table *from = &window.from->tables[table];
	const struct frame_table *to = &window.to->tables[table];
	const former_cell_array *changes =
		backlog->needs_all_cells ? NULL : frame_table_changes(from, to);
	size_t entries_before = backlog->entries.count;

	backlog->needs_all_cells = false;
	if (changes)
		add_changed_values(backlog, changes, to, statuses);
	else
		add_all_values(backlog, window, table, statuses);
	*ARRAY_PUSH(NULL, &backlog->ticks) =
		(struct backlog_tick){ length, backlog->entries.count - entries_before };
}

void backlog_free(struct backlog *backlog)
{
	free(backlog->ticks.items);
	free(backlog->entries.items);
	text_free(&backlog->scratch);
}
