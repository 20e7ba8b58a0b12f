#include "daemon/query/delays.h"

#include <math.h>

int delays_check(const struct frame *frame, struct error *error)
{
	const struct schema *waits = frame->tables[TABLE_WAITS].schema;

	if (!schema_wait_histogram(frame->tables[TABLE_CGROUPS].schema))
		return fail_with(
			error, -ENODATA,
			"waits are not counted: add `event = wait-time` under [events], or "
			"use the profile `default`");
	if (waits->status.state != STATE_OK)
		return fail_with(error, -ENODATA, "waits are not counted: %s",
				 waits->status.reason);
	return 0;
}

static double bucket_count(const struct result *result, const struct schema_event *event,
			   size_t bucket, size_t domain)
{
	const struct value *values = result->values[event->first_bucket + bucket];

	return values ? (double)values[domain].count : 0;
}

/*
 * The length, in seconds, that this fraction of the event's waits stayed within. It is interpolated
 * in its bucket, as Prometheus does. NaN if there were none.
 */
static double percentile(const struct result *result, const struct schema_event *event,
			 size_t domain, double fraction)
{
	double all = 0, lower = 0;

	for (size_t i = 0; i < event->bucket_count; i++)
		all += bucket_count(result, event, i, domain);
	if (all == 0)
		return NAN;

	double rank = fraction * all;

	for (size_t i = 0; i + 1 < event->bucket_count; i++) {
		double count = bucket_count(result, event, i, domain);
		double upper = duration_seconds(event->bucket_bounds[i]);

		if (count > 0 && rank <= count)
			return lower + (upper - lower) * rank / count;
		rank -= count;
		lower = upper;
	}
	/* The last bucket has no upper bound. */
	return lower;
}

static const char *label_value(const struct domain *domain, const char *name)
{
	FOR_EACH(label, &domain->labels)
		if (streq(label->name, name))
			return label->value;
	return "";
}

const struct pair_rows *pair_rows_find(const struct frame *frame, struct arena *arena)
{
	const struct schema_level *cgroups = frame->tables[TABLE_CGROUPS].schema->levels.items;
	const struct schema_level *waits = frame->tables[TABLE_WAITS].schema->levels.items;
	struct pair_rows *pairs = ARENA_NEW(arena, struct pair_rows, waits->domains.count);
	AUTO_ARENA struct arena scratch = { 0 };
	struct lookup positions = { 0 };

	for (size_t i = 0; i < cgroups->domains.count; i++)
		lookup_set(&positions, &scratch, cgroups->domains.items[i].key, i);
	for (size_t i = 0; i < waits->domains.count; i++) {
		const struct domain *domain = &waits->domains.items[i];

		pairs[i].victim = lookup_get(&positions, label_value(domain, "cgroup"));
		pairs[i].culprit_key = label_value(domain, "culprit");
		pairs[i].culprit = lookup_get(&positions, pairs[i].culprit_key);
	}
	return pairs;
}

static int compare_culprits(const void *left, const void *right)
{
	const struct culprit *a = left, *b = right;

	return COMPARE(b->seconds, a->seconds) ?: strcmp(a->key, b->key);
}

static void find_culprits(struct query query, const struct schema_level *cgroups,
			  struct delay *delays, struct arena *arena)
{
	CLEANUP(result_free) struct result waits = { 0 };

	query.view = (struct view){ TABLE_WAITS, 0 };
	query_run(&query, &waits);
	if (waits.schema->events.count == 0 || !waits.values[0])
		return;

	const struct pair_rows *pairs = pair_rows_find(query.window.to, arena);

	for (size_t i = 0; i < waits.level->domains.count; i++) {
		const struct pair_rows *pair = &pairs[i];
		struct culprit culprit = {
			.key = pair->culprit_key,
			.name = pair->culprit_key,
			.seconds = (double)waits.values[0][i].count *
				   waits.schema->events.items->scale,
		};

		if (pair->victim == NOT_FOUND || culprit.seconds == 0)
			continue;
		if (pair->culprit != NOT_FOUND)
			culprit.name = cgroups->domains.items[pair->culprit].name;
		*ARRAY_PUSH(arena, &delays[pair->victim].behind) = culprit;
	}
}

const struct delay *delays_find(const struct query *query, const struct result *result,
				struct arena *arena)
{
	const struct schema_event *histogram = schema_wait_histogram(result->schema);
	size_t count = result->level->domains.count;
	struct delay *delays = ARENA_NEW(arena, struct delay, count);

	find_culprits(*query, result->level, delays, arena);
	for (size_t i = 0; i < count; i++) {
		ARRAY_SORT(&delays[i].behind, compare_culprits);
		delays[i].p50 = histogram ? percentile(result, histogram, i, 0.5) : NAN;
		delays[i].p99 = histogram ? percentile(result, histogram, i, 0.99) : NAN;
	}
	return delays;
}
