#include "client/top/trends.h"

#include <math.h>
#include <stdio.h>

#include "client/series.h"

/* A ring. A value is stale unless its slot is the one asked for. */
struct trend {
	struct {
		uint32_t slot;
		float value;
	} points[TREND_LENGTH];
};

static struct trend *find(struct trends *trends, const char *label, const struct item *item)
{
	trends->key.length = 0;
	text_add(&trends->key, label);
	text_add_char(&trends->key, item->kind == ITEM_METRIC ? '\t' : '\n');
	text_add(&trends->key, item->name);

	size_t position = lookup_get(&trends->positions, text_string(&trends->key));

	if (position == NOT_FOUND) {
		position = trends->list.count;
		*ARRAY_PUSH(&trends->arena, &trends->list) =
			ARENA_NEW(&trends->arena, struct trend, 1);
		lookup_set(&trends->positions, &trends->arena,
			   arena_strdup(&trends->arena, trends->key.data), position);
	}
	return trends->list.items[position];
}

static int64_t slot_at(const struct trends *trends, double usec)
{
	return (int64_t)MIN(MAX(usec * 1e3 / (double)trends->interval, TREND_LENGTH), 1e18);
}

/* Fills the slots of the window that ends at `usec`, and always the last. */
static void put(struct trends *trends, struct trend *trend, double usec, double window,
		double value)
{
	int64_t last = slot_at(trends, usec);
	int64_t first = MIN(slot_at(trends, usec - window * 1e6) + 1, last);

	for (int64_t slot = MAX(first, last - TREND_LENGTH + 1); slot <= last; slot++) {
		trend->points[slot % TREND_LENGTH].slot = (uint32_t)slot;
		trend->points[slot % TREND_LENGTH].value = (float)value;
	}
}

static void add_domain(struct trends *trends, const struct reading *reading,
		       const struct domain *domain)
{
	double usec = json_get_number(reading->json, "time_usec");
	/* A mean over a long stretch would pass for a flat line. */
	double window = MIN(reading->window, 2 * duration_seconds(trends->interval));

	FOR_EACH(item, &reading->items)
		if (item->state == STATE_OK)
			put(trends, find(trends, domain->label, item), usec, window,
			    value_now(domain_value(domain, item)));
}

void trends_add_reading(struct trends *trends, const struct reading *reading)
{
	trends->newest = slot_at(trends, json_get_number(reading->json, "time_usec"));
	if (reading->system)
		add_domain(trends, reading, reading->system);
	if (reading->domains.count <= TREND_DOMAIN_LIMIT)
		FOR_EACH(domain, &reading->domains)
			add_domain(trends, reading, domain);
}

void trends_add_history(struct trends *trends, const cJSON *history, bool one_package)
{
	double step = json_get_number(history, "step_seconds");
	size_t time_count, count;
	AUTO_FREE double *times = series_numbers(json_get(history, "times_usec"), &time_count);
	const cJSON *series;

	cJSON_ArrayForEach(series, json_get(history, "series")) {
		AUTO_FREE double *points = series_numbers(json_get(series, "points"), &count);
		struct item item = series_item(series);
		char label[32];

		snprintf(label, sizeof(label), "package %.0f", json_get_number(series, "package"));
		for (int as_system = 0; as_system <= one_package; as_system++) {
			struct trend *trend = find(trends, as_system ? "system" : label, &item);

			for (size_t i = 0; i < MIN(count, time_count); i++)
				if (!isnan(points[i]))
					put(trends, trend, times[i], step, points[i]);
		}
	}
}

void trends_get(struct trends *trends, const struct domain *domain, const struct item *item,
		double *ret, size_t count)
{
	const struct trend *trend = find(trends, domain->label, item);

	for (size_t i = 0; i < count; i++) {
		int64_t slot = trends->newest - (int64_t)(count - 1 - i);
		bool known = trend->points[slot % TREND_LENGTH].slot == (uint32_t)slot;

		ret[i] = known ? trend->points[slot % TREND_LENGTH].value : NAN;
	}
}

void trends_free(struct trends *trends)
{
	arena_free(&trends->arena);
	text_free(&trends->key);
}
