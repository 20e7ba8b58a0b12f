#include "daemon/query/culprits.h"

#include <math.h>

#define HALF_LIFE (5 * MINUTE)
/* Nearly all cgroups wait for each other now and then. Less than this earns no series. */
#define LEAST_RECENT_WAIT (50 * MILLISECOND)

struct rebuild {
	struct culprits *culprits;
	struct arena scratch;
	struct lookup cgroups; /* by key */
};

static struct culprit_series *add_series(struct culprits *culprits, struct victim_series *victim,
					 size_t culprit, const char *key)
{
	struct culprit_series *series = ARRAY_PUSH(NULL, &victim->series);

	series->key = culprit == NOT_FOUND ? arena_strdup(&culprits->arena, key)
					   : culprits->victims.items[culprit].key;
	series->culprit = culprit;
	series->domain = NOT_FOUND;
	return series;
}

static struct culprit_series *find_series(const struct victim_series *victim, size_t culprit,
					  const char *key)
{
	FOR_EACH(series, &victim->series)
		if (series->culprit == culprit && (culprit != NOT_FOUND || streq(series->key, key)))
			return series;
	return NULL;
}

/* Idle time and the rest are culprits that need no row. Their keys are in brackets. */
static bool culprit_exists(size_t position, const char *key)
{
	return position != NOT_FOUND || *key == '(';
}

/* A series that was ever shown lasts as long as both cgroups, even if the pair loses its row. */
static void carry_over(struct rebuild *rebuild, const struct victim_series *old_victim)
{
	size_t position = lookup_get(&rebuild->cgroups, old_victim->key);

	if (position == NOT_FOUND)
		return;

	struct victim_series *victim = &rebuild->culprits->victims.items[position];

	FOR_EACH(old, &old_victim->series) {
		size_t culprit = lookup_get(&rebuild->cgroups, old->key);
		bool exists = culprit_exists(culprit, old->key);
		bool has_total = exists && (old->chosen || old->total > 0);

		if (!has_total && old->domain == NOT_FOUND)
			continue;

		struct culprit_series *series =
			old == old_victim->series.items
				? victim->series.items
				: add_series(rebuild->culprits, victim, culprit, old->key);

		series->row_key = old->row_key;
		series->row_total = old->row_total;
		series->total = old->total;
		series->recent_wait = old->recent_wait;
		series->chosen = old->chosen && exists;
		series->chosen_at = old->chosen_at;
		series->total_before = old->total_before;
	}
}

static void follow_schemas(struct culprits *culprits, const struct frame *frame)
{
	const struct schema *cgroups = frame->tables[TABLE_CGROUPS].schema;
	const struct schema *waits = frame->tables[TABLE_WAITS].schema;
	size_t pair_count = waits->levels.items->domains.count;
	CLEANUP(culprits_free) struct culprits old = *culprits;
	struct rebuild rebuild = { .culprits = culprits };

	*culprits = (struct culprits){ .cgroups_serial = cgroups->serial,
				       .waits_serial = waits->serial,
				       .time = old.time,
				       .newest_choice = old.newest_choice };
	FOR_EACH(domain, &cgroups->levels.items->domains) {
		lookup_set(&rebuild.cgroups, &rebuild.scratch, domain->key,
			   culprits->victims.count);
		ARRAY_PUSH(&culprits->arena, &culprits->victims)->key =
			arena_strdup(&culprits->arena, domain->key);
	}
	FOR_EACH(victim, &culprits->victims)
		add_series(culprits, victim, NOT_FOUND, OTHER_CULPRITS);
	FOR_EACH(victim, &old.victims) {
		carry_over(&rebuild, victim);
		free(TAKE(victim->series.items));
	}

	const struct pair_rows *pairs = pair_rows_find(frame, &rebuild.scratch);

	for (size_t i = 0; i < pair_count; i++) {
		if (pairs[i].victim == NOT_FOUND)
			continue;

		struct victim_series *victim = &culprits->victims.items[pairs[i].victim];
		struct culprit_series *series =
			find_series(victim, pairs[i].culprit, pairs[i].culprit_key)
				?: add_series(culprits, victim, pairs[i].culprit,
					      pairs[i].culprit_key);

		/* A pair that lost its row and got a new one counts from zero again. */
		if (series->row_key != waits->rows.items[i].key)
			series->row_total = 0;
		series->row_key = waits->rows.items[i].key;
		series->domain = i;
	}
	arena_free(&rebuild.scratch);
}

static void measure_rise(struct culprit_series *series, const struct cell *pairs, double decay)
{
	series->rise = 0;
	if (series->domain != NOT_FOUND) {
		uint64_t total = (uint64_t)pairs[series->domain].total;

		series->rise = total - MIN(series->row_total, total);
		series->row_total = total;
	}
	series->recent_wait = series->recent_wait * decay + (double)series->rise;
}

/* Gives the largest culprit without a series one, if it has earned it. Returns whether it did. */
static bool choose_next(struct victim_series *victim, size_t position)
{
	struct culprit_series *smallest = NULL, *challenger = NULL;
	size_t chosen = 0;

	FOR_EACH(series, &victim->series) {
		if (series == victim->series.items || series->culprit == position ||
		    !culprit_exists(series->culprit, series->key))
			continue;
		chosen += series->chosen;
		if (series->chosen && (!smallest || series->recent_wait < smallest->recent_wait))
			smallest = series;
		if (!series->chosen &&
		    (!challenger || series->recent_wait > challenger->recent_wait))
			challenger = series;
	}
	if (!challenger || challenger->recent_wait < LEAST_RECENT_WAIT)
		return false;
	if (smallest && chosen == CULPRIT_SERIES_LIMIT) {
		if (challenger->recent_wait <= 2 * smallest->recent_wait)
			return false;
		smallest->chosen = false;
	}
	challenger->chosen = true;
	return true;
}

static void note_choice(struct culprits *culprits, struct culprit_series *series,
			uint64_t wall_time)
{
	if (!series->chosen) {
		series->chosen_at = 0;
	} else if (series->chosen_at == 0) {
		series->chosen_at = culprits->newest_choice = wall_time;
		series->total_before = series->total;
	}
}

static void update_victim(struct culprits *culprits, size_t position, double decay,
			  const struct frame *frame)
{
	const struct cell *pairs = frame_table_cells(&frame->tables[TABLE_WAITS]);
	struct victim_series *victim = &culprits->victims.items[position];
	struct culprit_series *rest = victim->series.items;
	double recent_wait = 0;

	FOR_EACH(series, &victim->series) {
		measure_rise(series, pairs, decay);
		recent_wait += series->recent_wait;
		if (series->culprit == position && series->recent_wait >= LEAST_RECENT_WAIT)
			series->chosen = true;
	}
	if (recent_wait >= LEAST_RECENT_WAIT) {
		rest->chosen = true;
		while (choose_next(victim, position))
			continue;
	}
	FOR_EACH(series, &victim->series)
		note_choice(culprits, series, frame->wall_time);
	FOR_EACH(series, &victim->series)
		(series->chosen ? series : rest)->total += series->rise;
}

void culprits_update(struct culprits *culprits, const struct frame *frame)
{
	const struct schema *waits = frame->tables[TABLE_WAITS].schema;
	double decay = exp2(-(double)(frame->time - culprits->time) / (double)HALF_LIFE);

	if (culprits->cgroups_serial != frame->tables[TABLE_CGROUPS].schema->serial ||
	    culprits->waits_serial != waits->serial)
		follow_schemas(culprits, frame);
	culprits->time = frame->time;
	for (size_t i = 0; i < culprits->victims.count; i++)
		update_victim(culprits, i, decay, frame);
}

void culprits_free(struct culprits *culprits)
{
	FOR_EACH(victim, &culprits->victims)
		free(victim->series.items);
	arena_free(&culprits->arena);
}
