/* The History method. */
#include "daemon/serve/varlink/snapshot_json.h"
#include "daemon/serve/varlink/varlink.h"

/* Some 20 MB of text. */
enum {
	POINT_LIMIT = 2000000
};

static void write_series(struct text *out, const struct history *history, struct span span,
			 size_t position)
{
	static const char *const kinds[] = { "event", "gauge", "metric" };
	const struct series *series = &history->series.items[position];
	struct summary summary = span_summary(history, span, position);

	json_open(out, NULL, '{');
	json_integer(out, "package", series->package);
	json_string(out, "name", series->name);
	json_string(out, "kind", kinds[series->kind]);
	json_string(out, "unit", series->unit);
	json_open(out, "points", '[');
	for (size_t row = 0; row < span.count; row++)
		json_real(out, NULL, span_point(history, span, position, row));
	json_close(out, ']');
	json_real(out, "min", summary.min);
	json_real(out, "mean", summary.mean);
	json_real(out, "peak", summary.peak);
	if (summary.peak_time)
		write_microseconds(out, "peak_usec", summary.peak_time);
	json_close(out, '}');
}

static void write_history(struct text *out, const struct monitor *monitor, struct span span)
{
	write_host(out);
	json_real(out, "step_seconds", duration_seconds(span.ring->step));
	json_string(out, "left_out", monitor->plan->levels[LEVEL_SYSTEM].list.items->left_out);
	json_open(out, "times_usec", '[');
	for (size_t row = 0; row < span.count; row++)
		write_microseconds(out, NULL, span_time(span, row));
	json_close(out, ']');
	json_open(out, "series", '[');
	for (size_t i = 0; i < monitor->history.series.count; i++)
		write_series(out, &monitor->history, span, i);
	json_close(out, ']');
}

void method_history(struct call *call)
{
	const struct monitor *monitor = call->session->server->monitor;
	uint64_t since = 0;

	if (!call_get_integer(call, "since_usec", 1, 3650 * DAY / MICROSECOND, &since))
		return;
	if (call->config->interval == 0 || call->config->history == 0) {
		call_fail(call, ERROR_UNAVAILABLE, "no history is kept with `%s = off`",
			  call->config->interval ? "history" : "interval");
		return;
	}
	if (!call->privilege && call->config->export == LEVEL_SYSTEM) {
		call_fail(call, ERROR_DENIED,
			  "history is per package, which is finer than the exported level");
		return;
	}

	struct span span =
		history_span(&monitor->history, since * MICROSECOND ?: call->config->history);

	if (span.count * monitor->history.series.count > POINT_LIMIT) {
		call_fail(call, ERROR_UNAVAILABLE,
			  "that is past the limit of %d points; ask for a shorter time",
			  POINT_LIMIT);
		return;
	}
	write_history(call_begin(call), monitor, span);
	call_reply(call);
}
