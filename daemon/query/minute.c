#include "daemon/query/minute.h"

#include <math.h>

#include "base/lookup.h"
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

static union sum *sums_of(const struct minute *minute, const struct schema *schema, size_t track)
{
	union sum *sums = (void *)minute->sums.data;

	return sums + track * track_width(MINUTES, schema);
}

/* NULL for a domain that has no track. */
static inline union sum *sums_of_entry(const struct minute *minute, size_t width,
				       const size_t *tracks, const struct backlog_entry *entry)
{
	union sum *sums = (void *)minute->sums.data;

	if (tracks[entry->domain] == NOT_FOUND)
		return NULL;
	return sums + tracks[entry->domain] * width + track_position(MINUTES, entry->event);
}

static void add_entries(struct minute *minute, const struct schema *schema, const size_t *tracks,
			const struct backlog_entry *entries, struct backlog_tick tick)
{
	const struct schema_event *histogram = schema_wait_histogram(schema);
	const struct backlog_entry *end = entries + tick.entry_count;
	size_t first_bucket = histogram ? histogram->first_bucket : 0;
	size_t buckets = histogram ? histogram->bucket_count : 0;
	size_t width = track_width(MINUTES, schema);
	int64_t length = (int64_t)(tick.length / MICROSECOND);

	for (const struct backlog_entry *entry = entries; entry < end; entry++)
		prefetch(sums_of_entry(minute, width, tracks, entry), sizeof(union sum));
	for (const struct backlog_entry *entry = entries; entry < end; entry++) {
		const struct schema_event *event = &schema->events.items[entry->event];
		union sum *sums = sums_of_entry(minute, width, tracks, entry);
		bool is_bucket = entry->event - first_bucket < buckets;

		if (sums && add_amount(event, sums, entry, length) && !is_bucket &&
		    is_above_peak(event, sums + NUMBER_PEAK, entry->amount, length))
			set_peak(minute, sums + NUMBER_PEAK, entry->amount, length);
	}
}

/* `measurements` has room for each event's, and after those for a metric's scratch. */
static void raise_domain_peaks(const struct minute *minute, const struct schema *schema,
			       const struct domain *domain, union sum *peak, const int64_t *numbers,
			       uint64_t length, struct measurement *measurements)
{
	double *scratch = (void *)(measurements + schema->events.count);
	double whole_tick = duration_seconds(length);

	FOR_EACH(metric, &schema->metrics) {
		FOR_EACH(input, &metric->inputs)
			measurements[*input] = measurement_of_numbers(
				&schema->events.items[*input],
				numbers + track_position(TICKS, *input), whole_tick);

		double seconds = measurements_gather(metric, measurements, whole_tick, scratch);
		float value =
			(float)amounts_metric(schema, metric, domain, scratch, seconds, scratch);
		bool is_first = peak[PEAK_LENGTH].whole == 0;

		if (isfinite(value) && (is_first || value > float_of_bits(peak[PEAK_AMOUNT].whole)))
			set_peak(minute, peak, bits_of_float(value),
				 (int64_t)(length / MICROSECOND));
		peak += PEAK_WIDTH;
	}
}

/* A domain with no entries has its peaks from its first tick in the minute. */
static void raise_metric_peaks(struct minute *minute, const struct schema *schema,
			       const size_t *tracks, const struct backlog_entry *entries,
			       struct backlog_tick tick, const struct tick *numbers)
{
	const struct schema_level *level = &schema->levels.items[schema->history_level];
	size_t events = schema->events.count, domains = level->domains.count;
	size_t size = events * sizeof(struct measurement) +
		      metrics_scratch_count(schema) * sizeof(double);
	char *scratch = text_reserve(&minute->scratch, size + domains), *is_due = scratch + size;

	memset(is_due, minute->length == tick.length || tick_is_first(numbers), domains);
	for (size_t i = 0; i < tick.entry_count; i++)
		is_due[entries[i].domain] = true;
	for (size_t i = 0; i < domains; i++)
		if (is_due[i] && tracks[i] != NOT_FOUND &&
		    !numbers_are_zero(tick_domain(numbers, i), numbers->width))
			raise_domain_peaks(minute, schema, &level->domains.items[i],
					   sums_of(minute, schema, tracks[i]) +
						   track_position(MINUTES, events),
					   tick_domain(numbers, i), tick.length, (void *)scratch);
}

void minute_add_tick(struct minute *minute, const struct schema *schema, const size_t *tracks,
		     const struct backlog_entry *entries, struct backlog_tick tick,
		     const struct tick *numbers)
{
	minute->length += tick.length;
	add_entries(minute, schema, tracks, entries, tick);
	if (schema->metrics.count > 0)
		raise_metric_peaks(minute, schema, tracks, entries, tick, numbers);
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
