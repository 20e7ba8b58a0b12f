#include "client/reply/history.h"
#include "base/terminal.h"
#include "client/csv.h"
#include "client/reading/notes.h"
#include "client/reading/output.h"
#include "client/span.h"
#include "client/sparkline.h"
#include "client/table.h"
#include "client/time_axis.h"

enum {
	SUMMARY_COLUMNS = 3,
	FEWEST_BARS = 12,
	NAME_WIDTH = 24, /* longer names are folded before the sparklines shrink */
};

/* The heading has the dates and the zone, so within a day the time of day is enough. */
static struct figure peak_time(const struct history *history, double usec)
{
	double length = history->times_usec[history->count - 1] - history_start_usec(history);

	return format_local(usec, length <= 86400e6 ? "%T" : "%m-%d %T");
}

static struct figure format_summary(const struct series *series, size_t column)
{
	const double summaries[SUMMARY_COLUMNS] = { series->min, series->mean, series->peak };

	return item_format(&series->item, summaries[column], false);
}

/* The width that the other columns leave. It is the same in all tables, so that bars line up. */
static size_t count_bars(const struct history *history)
{
	size_t names = strlen("PACKAGE 0"), figures = strlen("PEAK"), width = terminal_width();

	FOR_EACH(series, &history->series) {
		names = MAX(names, MIN(terminal_columns(series->item.name), NAME_WIDTH));
		if (isnan(series->package))
			names = MAX(names, MIN(terminal_columns(series->name), NAME_WIDTH));
		for (size_t i = 0; i < SUMMARY_COLUMNS; i++)
			figures = MAX(figures, strlen(format_summary(series, i).text));
	}

	size_t used = names + SUMMARY_COLUMNS * figures + strlen(peak_time(history, 0).text) +
		      5 * TABLE_GAP;

	return MAX(width, used + FEWEST_BARS) - used;
}

static void print_domain(const struct history *history, const struct series *first, size_t bars)
{
	AUTO_TABLE struct table table = { 0 };
	AUTO_TEXT struct text axis = { 0 };
	AUTO_FREE double *heights = xcalloc(bars, sizeof(*heights));

	table_column(&table,
		     isnan(first->package) ? first->name : format_capitals(first->name).text,
		     COLUMN_LEFT);
	time_axis_add_labels(&axis, history, bars);
	table_column(&table, text_string(&axis), COLUMN_WHOLE);
	table_column(&table, "MIN", COLUMN_RIGHT);
	table_column(&table, "MEAN", COLUMN_RIGHT);
	table_column(&table, "PEAK", COLUMN_RIGHT);
	table_column(&table, "AT", COLUMN_RIGHT);
	FOR_EACH(series, &history->series) {
		AUTO_TEXT struct text sparkline = { 0 };

		if (!streq(series->label, first->label))
			continue;
		time_axis_place(history, series->points, heights, bars);
		sparkline_add(&sparkline, heights, bars, bars);
		table_row(&table);
		table_cell(&table, series->item.name);
		table_cell(&table, text_string(&sparkline));
		table_colour(&table, COLOUR_CYAN);
		for (size_t i = 0; i < SUMMARY_COLUMNS; i++)
			table_cell(&table, format_summary(series, i).text);
		table_cell(&table, peak_time(history, series->peak_usec).text);
	}
	table_print_paragraph(&table);
}

/* A series with the first label after `previous` in natural order, or NULL. */
static const struct series *next_domain(const struct history *history, const char *previous)
{
	const struct series *next = NULL;

	FOR_EACH(series, &history->series)
		if (strverscmp(series->label, previous) > 0 &&
		    (!next || strverscmp(series->label, next->label) < 0))
			next = series;
	return next;
}

/* Ticks differ a little in length, which is not worth a range. */
static struct figure format_span_range(double shortest, double longest)
{
	if (longest <= 1.1 * shortest)
		return format_span(longest);
	return format_text("%s to %s", format_span(shortest).text, format_span(longest).text);
}

/* The length of the spans that the lowest or the highest values are of. */
static struct figure format_spans(const struct history *history, bool of_peaks)
{
	double shortest = NAN, longest = NAN;

	FOR_EACH(series, &history->series) {
		double span = of_peaks ? series->peak_seconds : series->min_seconds;

		shortest = fmin(shortest, span);
		longest = fmax(longest, span);
	}
	return isnan(longest) ? format_text("%s", "") : format_span_range(shortest, longest);
}

/* The usual length, unless a stall or another interval has made that misleading. */
static struct figure format_steps(const struct history *history)
{
	double usual = history->step_seconds, sum = 0, shortest = INFINITY, longest = 0;

	for (size_t i = 0; i < history->count; i++) {
		sum += history->spans[i];
		shortest = fmin(shortest, history->spans[i]);
		longest = fmax(longest, history->spans[i]);
	}
	/* The first and the last may be cut short. */
	if (sum >= usual * ((double)history->count - 2) / 1.5 &&
	    sum <= usual * (double)history->count * 1.5)
		return format_span(usual);
	return format_span_range(shortest, longest);
}

static void print_tables(const struct history *history)
{
	if (history->count == 0) {
		puts("The daemon has no history yet.");
		return;
	}

	size_t bars = count_bars(history);
	struct figure period =
		format_period(history_start_usec(history), history->times_usec[history->count - 1]);

	terminal_print(0, "%s%s%s%s%s of %s", history->host, terminal_dot(), period.text,
		       terminal_dot(), format_plural((double)history->count, "step").text,
		       format_steps(history).text);
	for (const struct series *first = next_domain(history, ""); first;
	     first = next_domain(history, first->label))
		print_domain(history, first, bars);
	if (*format_spans(history, false).text)
		terminal_paragraph("MIN is a mean over %s, and PEAK over %s.",
				   format_spans(history, false).text,
				   format_spans(history, true).text);
	notes_print_left_out(history->left_out);
}

static void print_csv(const struct history *history, const char *by)
{
	AUTO_CSV struct csv csv = { .separator = "," };

	printf("%s,left_out,kind,name,unit,time_usec,value\n", by);
	FOR_EACH(series, &history->series) {
		if (isnan(series->package))
			csv_text(&csv, series->label);
		else
			csv_real(&csv, series->package);
		csv_text(&csv, history->left_out);
		csv_text(&csv, item_kind_names[series->item.kind]);
		csv_text(&csv, series->item.name);
		csv_text(&csv, series->item.unit);
		csv_keep_start(&csv);
		for (size_t i = 0; i < history->count; i++) {
			csv_real(&csv, history->times_usec[i]);
			csv_real(&csv, series->points[i]);
			csv_end_row(&csv);
		}
		csv_drop_start(&csv);
	}
}

static int print_history(const struct output *output, const struct reply *reply,
			 struct error *error)
{
	AUTO_HISTORY struct history history = { 0 };

	if (output->form == OUTPUT_JSON && !output->only) {
		reply_print(reply);
		return 0;
	}

	int r = reply_history_load(&history, reply, output->only, error);

	if (r < 0)
		return r;
	if (output->form == OUTPUT_JSON)
		json_print_exact(history.json);
	else if (output->form == OUTPUT_CSV)
		print_csv(&history, output->by);
	else
		print_tables(&history);
	return 0;
}

/* `--since 10min` is sent as a length, for which a daemon with no history yet gives no error. */
static int fetch_history(struct client *client, const struct span_options *span, const char *cgroup)
{
	int r = 0;

	if (span->since.ago > 0 && !span->until.given && !connection_store)
		json_microseconds(&client->request, "since_usec", span->since.ago);
	else
		r = span_start_request(client, span);
	json_string(&client->request, "cgroup", cgroup);
	return r ?: client_call(client, "History");
}

int verb_history(struct client *client)
{
	struct output output = { 0 };
	const char *cgroup = NULL;
	struct span_options span = { 0 };
	const struct usage usage = {
		.description = "Prints the recent past of each package, with its lowest, mean and "
			       "highest\n"
			       "values. A blank in a sparkline is a gap. --json and --csv give "
			       "every point.",
		.flags = {
			SPAN_FLAGS(span),
			{ 0, "cgroup", "CGROUP", flag_string, &cgroup,
			  "this cgroup's past, in place of the packages'" },
			{ 0, "by", "LEVEL", flag_level, &output.by,
			  "package, or cgroup with --cgroup" },
			OUTPUT_FLAGS(output),
		},
	};

	options_parse(client->argv, &usage);

	const char *by = cgroup ? "cgroup" : "package";

	if (output.by && !streq(output.by, by))
		return fail(&client->error,
			    "history is by package, or of one cgroup with --cgroup");
	output.by = by;
	return fetch_history(client, &span, cgroup)
		       ?: print_history(&output, &client->reply, &client->error);
}
