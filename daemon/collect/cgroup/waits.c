#include "daemon/collect/cgroup/waits.h"

#include "daemon/collect/describe.h"

#define HALF_LIFE (10 * SECOND)
/*
 * A new pair makes a new schema, and a name in the history. Among busy cgroups the small culprits
 * change all the time. So they are named only while their sum is not small. They get free places in
 * one sweep of each half-life, and one another's in one sweep of each minute.
 */
#define SMALL_WAIT (2 * MILLISECOND)
#define SMALL_WAITS_REPLACE_EVERY MINUTE
/* Any culprit gets one of these places at once. */
#define FEW_CULPRITS 4

/* In half-lives. A pair that has not waited for so long gives up its place. */
enum {
	LONGEST_QUIET = 90
};

struct victim_pairs {
	LIST_ENTRY(victim_pairs) link;
	uint64_t serial;
	size_t count;
	/* Those of the pairs, for a search that stays here. */
	uint64_t culprits[CULPRITS_PER_ROW + 1];
	struct pair_total *pairs[CULPRITS_PER_ROW + 1];
};

static struct victim_pairs *find_victim(struct waits *waits, uint64_t serial)
{
	struct victim_list *list = &waits->victims[serial % LENGTH(waits->victims)];
	struct victim_pairs *victim;

	LIST_FOREACH(victim, list, link)
		if (victim->serial == serial)
			return victim;
	victim = xcalloc(1, sizeof(*victim));
	victim->serial = serial;
	LIST_INSERT_HEAD(list, victim, link);
	return victim;
}

static struct pair_total *add_pair(struct waits *waits, struct victim_pairs *victim,
				   uint64_t culprit)
{
	struct pair_total *pair = xmalloc(sizeof(*pair));

	*pair = (struct pair_total){ victim, victim->serial, culprit, .serial = ++waits->serials };
	victim->culprits[victim->count] = culprit;
	victim->pairs[victim->count++] = *ARRAY_PUSH(NULL, &waits->pairs) = pair;
	waits->named += culprit != CULPRIT_OTHERS;
	waits->changed = true;
	return pair;
}

static void drop_pair(struct waits *waits, struct pair_total *pair)
{
	struct victim_pairs *victim = TAKE(pair->victim);

	for (size_t i = 0; i < victim->count; i++)
		if (victim->pairs[i] == pair) {
			victim->pairs[i] = victim->pairs[--victim->count];
			victim->culprits[i] = victim->culprits[victim->count];
		}
	waits->named -= pair->culprit != CULPRIT_OTHERS;
	waits->changed = true;
}

static struct pair_total *find_pair(const struct victim_pairs *victim, uint64_t culprit)
{
	for (size_t i = 0; i < victim->count; i++)
		if (victim->culprits[i] == culprit)
			return victim->pairs[i];
	return NULL;
}

static struct pair_total *lightest_pair(const struct victim_pairs *victim)
{
	struct pair_total *lightest = NULL;

	for (size_t i = 0; i < victim->count; i++)
		if (victim->culprits[i] != CULPRIT_OTHERS &&
		    (!lightest || victim->pairs[i]->weight < lightest->weight))
			lightest = victim->pairs[i];
	return lightest;
}

/* A culprit that does not fit takes the place of one that has lately mattered less. */
static struct pair_total *place_culprit(struct waits *waits, struct victim_pairs *victim,
					struct culprit_time waited)
{
	struct pair_total *others = find_pair(victim, CULPRIT_OTHERS);
	size_t named = victim->count - (others != NULL);
	bool is_large = waited.time >= SMALL_WAIT;
	bool small_ones_matter = others && others->weight >= SMALL_WAIT;
	bool may_add = is_large || (small_ones_matter && waits->has_just_halved);
	bool may_replace = is_large || (small_ones_matter && waits->small_waits_replace);

	if (waited.culprit == CULPRIT_OTHERS)
		return add_pair(waits, victim, CULPRIT_OTHERS);
	if (named < (may_add ? CULPRITS_PER_ROW : FEW_CULPRITS) && waits->named < PAIR_LIMIT)
		return add_pair(waits, victim, waited.culprit);

	struct pair_total *lightest = may_replace ? lightest_pair(victim) : NULL;

	if (!lightest || lightest->weight >= waited.time)
		return others ?: add_pair(waits, victim, CULPRIT_OTHERS);
	drop_pair(waits, lightest);
	return add_pair(waits, victim, waited.culprit);
}

void waits_add(struct waits *waits, const struct cgroup_row *row,
	       const struct culprit_time *culprit_times, size_t count)
{
	if (!waits->plan || count == 0)
		return;

	struct victim_pairs *victim = find_victim(waits, row->serial);

	for (const struct culprit_time *waited = culprit_times; waited < culprit_times + count;
	     waited++) {
		struct pair_total *pair =
			find_pair(victim, waited->culprit) ?: place_culprit(waits, victim, *waited);

		pair->total += waited->time;
		pair->weight += waited->time;
		pair->quiet = 0;
		if (!pair->has_risen)
			*ARRAY_PUSH(NULL, &waits->risen) = pair;
		pair->has_risen = true;
	}
}

/* The rows of a pair that has been described can only have left with a new schema. */
static bool is_over(const struct pair_total *pair, const struct schema *cgroups,
		    bool has_new_cgroups)
{
	if (pair->quiet > LONGEST_QUIET)
		return true;
	if (pair->key && !has_new_cgroups)
		return false;
	if (pair->culprit < CULPRIT_IDLE && schema_find_row(cgroups, pair->culprit) == NOT_FOUND)
		return true;
	return schema_find_row(cgroups, pair->row) == NOT_FOUND;
}

static void age_pairs(struct waits *waits, const struct schema *cgroups, bool has_new_cgroups,
		      bool halves)
{
	size_t kept = 0;

	FOR_EACH(item, &waits->pairs) {
		struct pair_total *pair = *item;
		struct victim_pairs *victim = pair->victim;

		pair->weight >>= halves;
		pair->quiet += halves;
		if (victim && !is_over(pair, cgroups, has_new_cgroups)) {
			pair->position = kept;
			waits->pairs.items[kept++] = pair;
			continue;
		}
		if (victim)
			drop_pair(waits, pair);
		if (victim && victim->count == 0) {
			LIST_REMOVE(victim, link);
			free(victim);
		}
		free(pair);
	}
	waits->pairs.count = kept;
}

static void write_pair(struct frame *frame, struct pair_total *pair)
{
	*frame_table_change(&frame->tables[TABLE_WAITS], pair->position) =
		(struct cell){ .total = pair->total, .state = CELL_COUNTING };
	pair->has_risen = false;
}

void waits_collect(struct waits *waits, struct frame *frame, bool has_new_cgroups, uint64_t now)
{
	const struct schema *cgroups = frame->tables[TABLE_CGROUPS].schema;
	struct frame_table *table = &frame->tables[TABLE_WAITS];
	bool halves = now - waits->halved_at >= HALF_LIFE;

	if (!waits->plan)
		return;
	if (halves)
		waits->halved_at = now;
	if (halves || has_new_cgroups || waits->changed)
		age_pairs(waits, cgroups, has_new_cgroups, halves);
	if (waits->changed) {
		waits->column = waits->column ?: column_new_id();
		schema_hold(&table->schema, describe_waits(waits, cgroups));
		frame_table_resize(table, waits->pairs.count);
		FOR_EACH(pair, &waits->pairs)
			write_pair(frame, *pair);
	} else {
		FOR_EACH(pair, &waits->risen)
			write_pair(frame, *pair);
	}
	waits->changed = false;
	waits->risen.count = 0;
	waits->has_just_halved = halves;
	waits->small_waits_replace = now - waits->replaced_at >= SMALL_WAITS_REPLACE_EVERY;
	if (waits->small_waits_replace)
		waits->replaced_at = now;
}

void waits_clear(struct waits *waits)
{
	FOR_EACH(pair, &waits->pairs)
		free(*pair);
	free(waits->pairs.items);
	free(waits->risen.items);
	for (size_t i = 0; i < LENGTH(waits->victims); i++) {
		struct victim_pairs *next = LIST_FIRST(&waits->victims[i]);

		while (next) {
			struct victim_pairs *victim = next;

			next = LIST_NEXT(victim, link);
			free(victim);
		}
	}
	schema_hold(&waits->names, NULL);
	*waits = (struct waits){ 0 };
}
