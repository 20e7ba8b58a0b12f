#include "daemon/serve/http/metrics.h"

#include <math.h>

#include "daemon/query/peaks.h"
#include "daemon/query/status.h"

struct writer {
	struct text *out;
	enum exposition_format format;
	struct piece line_end; /* of a total: a timestamp, if there is one, and the newline */
	struct metrics_options options;
	struct query query;
	const struct schema *schema;
	const struct prepared_table *prepared;
	bool saw_gaps;
	bool saw_unmeasured_time;
};

void metrics_free(struct metrics *metrics)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		arena_free(&metrics->tables[i].arena);
	arena_free(&metrics->own.arena);
}

static inline void end_total(const struct writer *writer)
{
	if (writer->line_end.length == 1)
		text_add_char(writer->out, '\n');
	else
		text_add_piece(writer->out, writer->line_end);
}

struct scraped scraped_from(const struct frame *frame)
{
	const struct schema *cgroups = frame->tables[TABLE_CGROUPS].schema;
	size_t count = cgroups->rows.count;

	return (struct scraped){ frame->wall_time, count ? cgroups->rows.items[count - 1].key : 0 };
}

static bool is_new_to_scraper(const struct writer *writer, size_t domain)
{
	return writer->options.previous.wall_time && writer->query.view.table == TABLE_CGROUPS &&
	       writer->schema->rows.items[domain].key > writer->options.previous.newest_cgroup;
}

/* OpenMetrics allows several samples of one series, if each has its time. */
static void write_total_from_zero(const struct writer *writer, size_t position, struct piece labels,
				  struct piece part_label, uint128 total)
{
	struct piece name = writer->prepared->families[position].name;

	exposition_start_sample(writer->out, name, labels, part_label);
	text_add_char(writer->out, '0');
	exposition_end_at(writer->out, writer->format,
			  exposition_start_time(writer->options.previous.wall_time));
	exposition_start_sample(writer->out, name, labels, part_label);
	value_format(writer->out, total, &writer->schema->events.items[position]);
	exposition_end_at(writer->out, writer->format, writer->query.window.to->wall_time);
}

/* Returns the number of domains. */
static size_t sum_at_level(struct writer *writer, const struct schema_event *event, size_t level,
			   struct value *values)
{
	writer->query.view.level = level;
	query_totals(&writer->query, event, values);
	return writer->schema->levels.items[level].domains.count;
}

/* An event with parts has a sample for each part, and none for their sum. */
static void write_event(struct writer *writer, size_t position)
{
	const struct schema_event *event = &writer->schema->events.items[position];
	const struct family *families = writer->prepared->families;
	const struct piece *labels = writer->prepared->labels[event->export_level];
	struct value *whole = writer->prepared->values, *values = whole;
	size_t domains = sum_at_level(writer, event, event->export_level, whole);

	text_add_piece(writer->out, families[position].header);
	for (size_t part = 0; part < MAX(event->part_count, 1); part++) {
		struct piece part_label = { 0 };

		if (event->part_count > 0) {
			values = whole + domains;
			part_label = families[event->first_part + part].label;
			sum_at_level(writer,
				     &writer->schema->events.items[event->first_part + part],
				     event->export_level, values);
		}
		for (size_t i = 0; i < domains; i++) {
			writer->saw_gaps |= whole[i].gaps > 0;
			writer->saw_unmeasured_time |=
				whole[i].inexact && value_unmeasured_time(&whole[i]) > 0;
			/* One core type's series alone would make sum() look whole. */
			if (!value_is_whole(&values[i]) || whole[i].gaps > 0)
				continue;
			if (labels[i].length > writer->options.longest_labels)
				continue;
			if (is_new_to_scraper(writer, i)) {
				write_total_from_zero(writer, position, labels[i], part_label,
						      values[i].total);
				continue;
			}
			exposition_start_sample(writer->out, families[position].name, labels[i],
						part_label);
			if (event->kind == EVENT_GAUGE)
				text_add_real(writer->out, value_amount(&values[i], event));
			else
				value_format(writer->out, values[i].total, event);
			end_total(writer);
		}
	}
}

static void write_peaks(const struct writer *writer, const struct history *history)
{
	const struct schema *schema = writer->schema;
	size_t level = schema->history_level, domains = schema->levels.items[level].domains.count;
	AUTO_ARENA struct arena arena = { 0 };
	const double *peaks =
		history_recent_peaks(history, writer->query.view.table, schema, &arena);

	for (size_t position = 0; position < schema->named_events; position++) {
		const struct schema_event *event = &schema->events.items[position];

		if (!event->peak || !event->series ||
		    event_state(writer->query.window.to, event) != STATE_OK)
			continue;

		const char *name = arena_printf(&arena, "%s_peak_per_second", event->series);

		exposition_family(writer->out, writer->format, name, true,
				  "The highest one-second rate of the past minute.");
		for (size_t i = 0; i < domains; i++) {
			double peak = peaks[i * schema->named_events + position];

			if (isnan(peak) || writer->prepared->labels[level][i].length >
						   writer->options.longest_labels)
				continue;
			exposition_start_sample(writer->out, (struct piece){ name, strlen(name) },
						writer->prepared->labels[level][i],
						(struct piece){ 0 });
			text_add_real(writer->out, peak);
			text_add_char(writer->out, '\n');
		}
	}
}

enum coverage_family {
	TIME_ENABLED,
	TIME_RUNNING,
	UNMEASURED_CPUS,
	UNMEASURED_TIME,
};

/* Nanoseconds, or CPUs. NaN if there is no sample. */
static double coverage_number(enum coverage_family family, const struct value *value)
{
	switch (family) {
	case TIME_ENABLED:
		return value->active > 0 ? value->expected : NAN;
	case TIME_RUNNING:
		return value->active > 0 ? value->running : NAN;
	case UNMEASURED_CPUS:
		return value->gaps > 0 ? (double)value->gaps : NAN;
	default:
		return value_unmeasured_time(value) ?: NAN;
	}
}

/* A family with a sample for each package of each event that it applies to. */
static void write_coverage(struct writer *writer, enum coverage_family family, const char *name,
			   const char *help)
{
	size_t level = summary_level(writer->schema), start = writer->out->length;
	struct value *values = writer->prepared->values;
	bool gauge = family == UNMEASURED_CPUS || family == UNMEASURED_TIME;

	for (size_t i = 0; i < writer->schema->named_events; i++) {
		const struct schema_event *event = &writer->schema->events.items[i];

		if ((!gauge && !event->multiplexed) ||
		    event_state(writer->query.window.to, event) != STATE_OK)
			continue;
		for (size_t j = 0, count = sum_at_level(writer, event, level, values); j < count;
		     j++) {
			double number = coverage_number(family, &values[j]);

			if (isnan(number))
				continue;
			if (writer->out->length == start)
				exposition_family(writer->out, writer->format, name, gauge, help);
			exposition_start_sample(writer->out, (struct piece){ name, strlen(name) },
						writer->prepared->families[i].label,
						writer->prepared->labels[level][j]);
			text_add_fixed(writer->out, (uint128)number,
				       family == UNMEASURED_CPUS ? 0 : 9);
			if (family == UNMEASURED_CPUS)
				text_add_char(writer->out, '\n');
			else
				end_total(writer);
		}
	}
}

static void write_problems(const struct writer *writer)
{
	static const char name[] = "pmcmon_event_problem";

	exposition_family(writer->out, writer->format, name, true,
			  "An event that is not being counted.");
	for (size_t i = 0; i < writer->schema->named_events; i++) {
		enum state state =
			event_state(writer->query.window.to, &writer->schema->events.items[i]);

		if (state == STATE_OK)
			continue;
		text_add(writer->out, "pmcmon_event_problem{");
		text_add_piece(writer->out, writer->prepared->families[i].label);
		text_add(writer->out, ",state=\"");
		text_add(writer->out, state_names[state]);
		text_add(writer->out, "\"} 1\n");
	}
}

static void write_left_out(const struct writer *writer)
{
	static const char name[] = "pmcmon_cgroups_left_out";
	size_t count = 0;

	for (size_t i = 0; i < writer->schema->rows.count; i++)
		count += writer->prepared->labels[0][i].length > writer->options.longest_labels;
	exposition_family(
		writer->out, writer->format, name, true,
		"Cgroups with no series, as their long labels would make the reply too large.");
	exposition_sample(writer->out, name, NULL);
	text_add_integer(writer->out, count);
	text_add_char(writer->out, '\n');
}

static void write_table(struct writer *writer, struct monitor *monitor)
{
	const struct schema *schema = writer->schema;
	const struct frame *frame = writer->query.window.to;
	bool problems = false, multiplexed = false, peaks = false;

	for (size_t i = 0; i < schema->named_events; i++) {
		const struct schema_event *event = &schema->events.items[i];

		multiplexed |= event->multiplexed;
		peaks |= event->peak;
		if (event_state(frame, event) != STATE_OK)
			problems = true;
		else if (event->series)
			write_event(writer, i);
	}
	if (peaks && monitor_config(monitor)->interval > 0 &&
	    summary_level(schema) == schema->history_level)
		write_peaks(writer, monitor_history(monitor));
	text_add_piece(writer->out, writer->prepared->facts);
	if (writer->query.view.table == TABLE_CGROUPS && writer->options.longest_labels < SIZE_MAX)
		write_left_out(writer);

	/* Other tables' events are those of the CPUs, whose health is told once. */
	if (writer->query.view.table != TABLE_CPUS)
		return;
	if (problems)
		write_problems(writer);
	if (multiplexed) {
		write_coverage(writer, TIME_ENABLED, "pmcmon_event_enabled_seconds_total",
			       "CPU time in which the event should have been counted.");
		write_coverage(writer, TIME_RUNNING, "pmcmon_event_running_seconds_total",
			       "CPU time in which the event was counted.");
	}
	if (writer->saw_gaps)
		write_coverage(writer, UNMEASURED_CPUS, "pmcmon_event_unmeasured_cpus",
			       "CPUs in a gap, for which the event's series is withheld.");
	if (writer->saw_unmeasured_time)
		write_coverage(
			writer, UNMEASURED_TIME, "pmcmon_event_unmeasured_seconds",
			"Time in pauses and gaps that the total lacks, as a mean over its CPUs.");
}

static void write_waits(const struct writer *writer, const struct metrics *metrics,
			struct wait_metrics *waits)
{
	const struct frame *frame = writer->query.window.to;
	size_t level = summary_level(frame->tables[TABLE_CPUS].schema);
	struct wait_output output = { writer->out, writer->format, writer->line_end,
				      writer->options.longest_labels };
	struct query packages = { .window.to = frame, .view = { TABLE_CPUS, level } };

	wait_metrics_write_histogram(waits, output, &packages,
				     metrics->tables[TABLE_CPUS].labels[level]);
	wait_metrics_write_culprits(waits, output, frame, writer->options.previous.wall_time);
}

void metrics_write(struct metrics *metrics, struct wait_metrics *waits, struct text *out,
		   struct monitor *monitor, const struct frame *frame,
		   struct metrics_options options)
{
	enum exposition_format format = options.format;
	struct writer writer = { out, format, { "\n", 1 }, options, .query.window.to = frame };
	AUTO_TEXT struct text stamp = { 0 };

	if (options.stamped) {
		exposition_end_at(&stamp, format, frame->wall_time);
		writer.line_end = (struct piece){ stamp.data, stamp.length };
	}
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		writer.query.view.table = table;
		writer.schema = frame->tables[table].schema;
		writer.prepared = &metrics->tables[table];
		/* Of the table of waits, only the largest pairs have series. */
		if (!writer.schema->configured || table == TABLE_WAITS)
			continue;
		prepared_table_update(&metrics->tables[table], writer.schema, format);
		write_table(&writer, monitor);
	}
	write_waits(&writer, metrics, waits);
	own_metrics_write(&metrics->own, out, format, writer.line_end, frame);
	if (format == FORMAT_OPENMETRICS)
		text_add(out, "# EOF\n");
}
