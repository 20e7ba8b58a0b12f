#include "daemon/query/query.h"

#include <math.h>

#include "daemon/query/metric.h"
#include "daemon/query/status.h"

int view_parse(const struct frame *frame, const char *name, struct view *ret, struct error *error)
{
	enum level level;

	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		const struct schema *schema = frame->tables[table].schema;

		for (size_t i = 0; i < schema->levels.count; i++)
			if (strcasecmp(name, schema->levels.items[i].name) == 0) {
				*ret = (struct view){ table, i };
				return 0;
			}
	}
	/* Only for its message, which offers the nearest name. */
	return level_parse(name, &level, error) ?: -EINVAL;
}

int view_check(const struct frame *frame, struct view view, struct caller caller,
	       struct error *error)
{
	const struct schema *schema = frame->tables[view.table].schema;

	if (access_check_level(caller, schema, view.level, error) < 0)
		return -EACCES;
	if (schema->status.state != STATE_OK)
		return fail_with(error, -ENODATA, "%s are not counted: %s", schema->name,
				 schema->status.reason);
	return 0;
}

static void sum_event(const struct query *query, const struct cell *before,
		      const struct schema_event *event, struct value *values)
{
	const struct frame_table *table = &query->window.to->tables[query->view.table];

	values_sum(table, before, event, query->view.level, values);
	if (!access_has(query->caller, RIGHT_FINE_ENERGY))
		values_round_to_joules(values,
				       table->schema->levels.items[query->view.level].domains.count,
				       event);
}

void query_totals(const struct query *query, const struct schema_event *event, struct value *values)
{
	sum_event(query, NULL, event, values);
}

static bool has_values(const struct query *query, const struct schema_event *event)
{
	return event->levels & 1U << query->view.level &&
	       event_state(query->window.to, event) == STATE_OK;
}

static void *take_aligned(char **next, size_t size)
{
	void *part = *next;

	*next += roundup(size, _Alignof(struct value));
	return part;
}

static double amount_or_nan(const struct result *result, size_t event, size_t domain)
{
	if (!result->values[event])
		return NAN;
	return value_amount(&result->values[event][domain], &result->schema->events.items[event]);
}

static double evaluate_metric(const struct result *result, const struct schema_metric *metric,
			      size_t domain)
{
	double *amount = result->scratch;

	FOR_EACH(input, &metric->inputs)
		*amount++ = amount_or_nan(result, *input, domain);
	return metric_evaluate(metric, &result->level->domains.items[domain], result->scratch,
			       result->seconds);
}

static void evaluate_metrics(struct result *result)
{
	const struct schema *schema = result->schema;
	size_t domains = result->level->domains.count;

	for (size_t i = 0; i < domains; i++)
		for (size_t m = 0; m < schema->metrics.count; m++)
			result->metrics[m * domains + i] =
				evaluate_metric(result, &schema->metrics.items[m], i);
}

double result_over_threshold(const struct result *result, const struct schema_threshold *threshold,
			     size_t domain)
{
	if (!isfinite(result->metrics[threshold->metric * result->level->domains.count + domain]))
		return NAN;
	return evaluate_metric(result, &threshold->condition, domain);
}

void query_run(const struct query *query, struct result *result)
{
	const struct frame *from = query->window.from, *to = query->window.to;
	const struct schema *schema = to->tables[query->view.table].schema;
	AUTO_FREE struct cell *converted = NULL;
	const struct cell *before =
		window_start_cells(query->window, query->view.table, &converted);

	result->schema = schema;
	result->level = &schema->levels.items[query->view.level];
	result->seconds = duration_seconds(to->time - from->time);

	size_t domains = result->level->domains.count, events = schema->events.count;
	size_t pointers_size = events * sizeof(struct value *);
	size_t metrics_size = schema->metrics.count * domains * sizeof(double);
	size_t scratch_size = metrics_scratch_count(schema) * sizeof(double);
	size_t padding = 3 * _Alignof(struct value);
	/* Room that no event fills is never touched, and so takes no memory. */
	char *next = text_reserve(&result->memory, pointers_size + metrics_size + scratch_size +
							   padding +
							   events * domains * sizeof(struct value));

	result->scratch = take_aligned(&next, scratch_size);
	result->values = take_aligned(&next, pointers_size);
	result->metrics = take_aligned(&next, metrics_size);
	for (size_t i = 0; i < events; i++) {
		result->values[i] = NULL;
		if (!has_values(query, &schema->events.items[i]))
			continue;
		result->values[i] = take_aligned(&next, domains * sizeof(struct value));
		sum_event(query, before, &schema->events.items[i], result->values[i]);
	}
	evaluate_metrics(result);
}

void result_free(struct result *result)
{
	text_free(&result->memory);
}

/*
 * Returns `frame` less the time and counts of `earlier`, so that a window from the result has both
 * those and what follows `frame`. Totals in it may wrap below zero.
 */
static const struct frame *subtract_window(const struct frame *frame, struct window earlier)
{
	struct frame *start = frame_copy(frame);

	start->time -= earlier.to->time - earlier.from->time;
	for (enum table_id id = 0; id < TABLE_COUNT; id++) {
		const struct frame_table *table = &start->tables[id];
		AUTO_FREE struct cell *from = frame_cells_under(earlier.from, id, table->schema);
		AUTO_FREE struct cell *to = frame_cells_under(earlier.to, id, table->schema);

		for (size_t i = 0; i < table->cell_count; i++) {
			table->cells[i].total -= to[i].total - from[i].total;
			table->cells[i].expected -= to[i].expected - from[i].expected;
			table->cells[i].measured -= to[i].measured - from[i].measured;
			table->cells[i].running -= to[i].running - from[i].running;
		}
	}
	return start;
}

void window_accumulate(struct window *sum, struct window later)
{
	const struct frame *start = sum->from ? subtract_window(later.from, *sum) : NULL;

	frame_hold(&sum->from, start ?: later.from);
	frame_hold(&sum->to, later.to);
	frame_hold(&start, NULL);
}
