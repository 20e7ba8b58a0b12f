#include "daemon/query/minute.h"

#include <math.h>

#include "daemon/query/metric.h"

/*
 * The sums are laid out as a minute's numbers, and become them in place. Until then, a track starts
 * with the time for which its domain did exist, a peak has its end in place of its age, and means
 * are sums of `real` that are weighted by microseconds.
 */
union sum {
	int64_t whole;
	double real;
};

void minute_set_tracks(struct minute *minute, const struct schema *schema, size_t count)
{
	size_t added =
		count * track_width(MINUTES, schema) * sizeof(union sum) - minute->sums.length;

	memset(text_reserve(&minute->sums, added), 0, added);
	minute->sums.length += added;
}

static void set_peak(const struct minute *minute, union sum *peak, int64_t amount, int64_t length)
{
	peak[PEAK_AMOUNT].whole = amount;
	peak[PEAK_AGE].whole = (int64_t)minute->length;
	peak[PEAK_LENGTH].whole = length;
}

static bool is_above_peak(const struct schema_event *event, const union sum *peak, int64_t amount,
			  int64_t length)
{
	if (peak[PEAK_LENGTH].whole == 0)
		return amount != 0;
	if (event->kind != EVENT_COUNTER)
		return amount > peak[PEAK_AMOUNT].whole;
	return (__int128)amount * peak[PEAK_LENGTH].whole >
	       (__int128)peak[PEAK_AMOUNT].whole * length;
}

/* Returns whether the amount was measured. */
static bool add_amount(const struct schema_event *event, union sum *sums,
		       const struct backlog_entry *entry, int64_t length)
{
	int64_t total = 0;
	bool overflows = event->kind == EVENT_COUNTER &&
			 __builtin_add_overflow(sums[NUMBER_AMOUNT].whole, entry->amount, &total);

	if (entry->absent || overflows) {
		sums[NUMBER_MISSED].whole += length;
		return false;
	}
	if (event->kind == EVENT_COUNTER)
		sums[NUMBER_AMOUNT].whole = total;
	else
		sums[NUMBER_AMOUNT].real += (double)entry->amount * (double)length;
	sums[NUMBER_UNCOVERED].real += (double)entry->uncovered * (double)length;
	return true;
}

static void raise_metric_peaks(struct minute *minute, const struct schema *schema,
			       const struct domain *domain, union sum *peak, const int64_t *tick,
			       uint64_t length)
{
	size_t events = schema->events.count;
	struct measurement *measurements = (void *)text_reserve(
		&minute->scratch,
		events * sizeof(*measurements) + metrics_scratch_count(schema) * sizeof(double));
	double *scratch = (void *)(measurements + events);

	FOR_EACH(metric, &schema->metrics) {
		double seconds = duration_seconds(length);

		FOR_EACH(input, &metric->inputs)
			measurements[*input] = measurement_of_numbers(
				&schema->events.items[*input], tick + track_position(TICKS, *input),
				seconds);
		seconds = measurements_gather(metric, measurements, seconds, scratch);

		float value =
			(float)amounts_metric(schema, metric, domain, scratch, seconds, scratch);
		bool is_first = peak[PEAK_LENGTH].whole == 0;

		if (isfinite(value) && (is_first || value > float_of_bits(peak[PEAK_AMOUNT].whole)))
			set_peak(minute, peak, bits_of_float(value),
				 (int64_t)(length / MICROSECOND));
		peak += PEAK_WIDTH;
	}
}

static union sum *sums_of(const struct minute *minute, const struct schema *schema, size_t track)
{
	union sum *sums = (void *)minute->sums.data;

	return sums + track * track_width(MINUTES, schema);
}

void minute_add_entries(struct minute *minute, const struct schema *schema, const size_t *tracks,
			const struct backlog_entry *entries, size_t count, uint64_t tick_length)
{
	const struct schema_event *histogram = schema_wait_histogram(schema);
	size_t first_bucket = histogram ? histogram->first_bucket : 0;
	size_t buckets = histogram ? histogram->bucket_count : 0;
	int64_t length = (int64_t)(tick_length / MICROSECOND);

	for (const struct backlog_entry *entry = entries; entry < entries + count; entry++) {
		const struct schema_event *event = &schema->events.items[entry->event];
		union sum *sums = sums_of(minute, schema, tracks[entry->domain]) +
				  track_position(MINUTES, entry->event);
		bool is_bucket = entry->event - first_bucket < buckets;

		if (add_amount(event, sums, entry, length) && !is_bucket &&
		    is_above_peak(event, sums + NUMBER_PEAK, entry->amount, length))
			set_peak(minute, sums + NUMBER_PEAK, entry->amount, length);
	}
}

void minute_add_metrics(struct minute *minute, const struct schema *schema,
			const struct domain *domain, size_t track, const int64_t *tick,
			uint64_t length)
{
	if (schema->metrics.count > 0 && !numbers_are_zero(tick, track_width(TICKS, schema)))
		raise_metric_peaks(minute, schema, domain,
				   sums_of(minute, schema, track) +
					   track_position(MINUTES, schema->events.count),
				   tick, length);
}

void minute_add_time(struct minute *minute, const struct schema *schema, size_t track,
		     const int64_t *tick, uint64_t time)
{
	union sum *sums = sums_of(minute, schema, track);
	int64_t length = (int64_t)(time / MICROSECOND);

	sums->whole += length;
	for (size_t i = schema->named_events; i < schema->events.count; i++)
		if (schema->events.items[i].kind == EVENT_SIZE)
			sums[track_position(MINUTES, i) + NUMBER_AMOUNT].real +=
				(double)tick[track_position(TICKS, i) + NUMBER_AMOUNT] *
				(double)length;
}

static void finish_peak(const struct minute *minute, union sum *peak)
{
	if (peak[PEAK_LENGTH].whole > 0)
		peak[PEAK_AGE].whole =
			(int64_t)((minute->length - (uint64_t)peak[PEAK_AGE].whole) / MILLISECOND);
}

static void finish_event(const struct minute *minute, const struct schema_event *event,
			 union sum *sums, int64_t presence)
{
	double measured = (double)(presence - sums[NUMBER_MISSED].whole);

	if (measured == 0) {
		sums[NUMBER_MISSED].whole = ABSENT_THROUGHOUT;
		return;
	}
	if (event->kind != EVENT_COUNTER)
		sums[NUMBER_AMOUNT].whole = llrint(sums[NUMBER_AMOUNT].real / measured);
	sums[NUMBER_UNCOVERED].whole = llrint(sums[NUMBER_UNCOVERED].real / measured);
	finish_peak(minute, sums + NUMBER_PEAK);
}

const int64_t *minute_finish(struct minute *minute, const struct schema *schema)
{
	size_t width = track_width(MINUTES, schema), events = schema->events.count;
	union sum *first = (void *)minute->sums.data;

	for (size_t start = 0; start < minute->sums.length / sizeof(*first); start += width) {
		union sum *sums = first + start;
		int64_t presence = sums->whole;

		if (presence == 0) {
			sums->whole = ABSENT_THROUGHOUT;
			continue;
		}
		sums->whole = (int64_t)(minute->length / MICROSECOND) - presence;
		for (size_t i = 0; i < events; i++)
			finish_event(minute, &schema->events.items[i],
				     sums + track_position(MINUTES, i), presence);
		for (size_t i = track_position(MINUTES, events); i < width; i += PEAK_WIDTH)
			finish_peak(minute, sums + i);
	}
	return (const void *)first;
}

void minute_restart(struct minute *minute)
{
	minute->length = minute->sums.length = 0;
}

void minute_free(struct minute *minute)
{
	text_free(&minute->sums);
	text_free(&minute->scratch);
}
