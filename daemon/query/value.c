#include "daemon/query/value.h"

#include <math.h>

static inline void add_cell(struct value *value, const struct cell *to, const struct cell *from)
{
	uint64_t expected = to->expected - from->expected, measured = to->measured - from->measured;
	uint128 count = to->total - from->total;
	/* Converting 128 bits is a library call. */
	double estimate = count <= INT64_MAX ? (double)(int64_t)count : (double)count;

	if (measured != expected && to->state == CELL_RECORDED) {
		estimate *= (double)expected / (double)MAX(measured, 1);
	} else if (measured != expected) {
		/* Scale up only for a time as short as multiplexing would cause. */
		if (is_too_little(measured, expected) || expected > measured + CARRY_LIMIT)
			value->has_no_rate |= to->state != CELL_IDLE;
		else
			estimate *= (double)expected / (double)measured;
		value->inexact = true;
		value->unmeasured += (double)expected - (double)measured;
	}
	value->has_no_rate |= from->state == CELL_UNKNOWN;
	value->total += to->total;
	value->count += count;
	value->estimate += estimate;
	value->expected += (double)expected;
	value->running += (double)(to->running - from->running);
	value->active += to->state != CELL_IDLE;
	value->gaps += to->state == CELL_GAP;
	value->present |= to->measured > 0 || to->state == CELL_COUNTING;
}

struct value value_of_cell(const struct cell *to, const struct cell *from)
{
	struct value value = { 0 };

	add_cell(&value, to, from);
	return value;
}

static void count_sizes(const struct schema_level *level, const struct schema_event *event,
			struct value *values)
{
	for (size_t i = 0; i < level->domains.count; i++)
		values[i] = (struct value){
			.total = event->cpus ? 0 : level->domains.items[i].counted[event->size_of],
			.active = 1,
			.present = true,
		};
	if (event->cpus)
		FOR_EACH_CPU(cpu, event->cpus)
			values[level->domain_of_row[cpu]].total++;
}

void values_sum(const struct frame_table *table, const struct cell *before,
		const struct schema_event *event, size_t level, struct value *values)
{
	static const struct cell zero;
	const struct schema *schema = table->schema;
	const unsigned *domain_of_row = schema->levels.items[level].domain_of_row;

	if (event->kind == EVENT_SIZE) {
		count_sizes(&schema->levels.items[level], event, values);
		return;
	}
	memset(values, 0, schema->levels.items[level].domains.count * sizeof(*values));
	if (!(event->levels & 1U << level))
		return;

	const struct cell *cells = frame_table_cells(table);

	FOR_EACH(position, &event->columns) {
		const struct column *column = &schema->columns.items[*position];

		for (size_t i = column->first; i < column->first + column->count; i++) {
			uint32_t row = schema->row_of_cell[i];

			if (event->cpus && !cpuset_has(event->cpus, (int)row))
				continue;
			/* An offline CPU stays in a total, but not in a gauge. */
			if (event->kind == EVENT_GAUGE && cells[i].state == CELL_IDLE)
				continue;
			add_cell(&values[domain_of_row[row]], &cells[i],
				 before ? &before[i] : &zero);
		}
	}
}

void values_round_to_joules(struct value *values, size_t count, const struct schema_event *event)
{
	if (event->joule < 1)
		return;

	uint128 joule = (uint128)event->joule;

	for (struct value *value = values; value < values + count; value++) {
		uint128 before = value->total - value->count;
		double exact = (double)value->count;

		value->total -= value->total % joule;
		value->count = value->total - (before - before % joule);
		value->estimate = exact > 0 ? value->estimate / exact * (double)value->count : 0;
	}
}

double value_raw_amount(const struct value *value, const struct schema_event *event)
{
	if (!value_is_whole(value) || value->has_no_rate)
		return NAN;
	if (event->kind == EVENT_COUNTER)
		return value->estimate;

	double sum = (double)(__int128)value->total;

	/* Temperatures do not add up. */
	return streq(event->unit, "celsius") ? sum / value->active : sum;
}

uint128 value_count(const struct value *value)
{
	return value->inexact ? (uint128)rint(value->estimate) : value->count;
}

double value_coverage(const struct value *value)
{
	if (value->expected > 0)
		return fmin(value->running / value->expected, 1);
	return value_is_whole(value);
}

/* A short time is left out: it may be multiplexing, which the next sweep scales up for. */
double value_unmeasured_time(const struct value *value)
{
	if (value->active == 0 || value->unmeasured <= (double)SHORTEST_JUDGED_SPAN * value->active)
		return 0;
	return value->unmeasured / value->active;
}

void value_format(struct text *out, uint128 count, const struct schema_event *event)
{
	if (event->scale == 1)
		text_add_integer(out, count);
	else if (event->scale == 1e-9)
		text_add_fixed(out, count, 9);
	else
		text_add_real(out, (double)count * event->scale);
}
