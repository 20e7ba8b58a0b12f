#include "daemon/collect/cgroup/waits.h"

#include <search.h>

#include "daemon/collect/describe.h"

#define HALF_LIFE (10 * SECOND)
/*
 * A new pair makes a new schema, which costs more than many sweeps. Among busy cgroups the small
 * culprits change all the time, so those get their pairs only in one sweep of each minute.
 */
#define SMALL_WAIT (2 * MILLISECOND)
#define SMALL_WAITS_ADMITTED_EVERY MINUTE
/* A row takes any up to this many, and no more until it has lately waited for SMALL_WAIT. */
#define FEW_CULPRITS 4

/* In half-lives. A pair that has not waited for so long gives up its place. */
enum {
	LONGEST_QUIET = 90
};

struct pair_total {
	struct victim_pairs *victim; /* NULL once it is dropped */
	uint64_t culprit;
	uint64_t serial;
	uint64_t total;
	uint64_t weight;   /* its time, of which half is forgotten in each half-life */
	uint32_t position; /* in the table */
	uint16_t quiet;
	bool has_risen;
};

struct victim_pairs {
	uint64_t serial;
	size_t count;
	uint64_t culprits[CULPRITS_PER_ROW +
			  1]; /* those of the pairs, for a search that stays here */
	struct pair_total *pairs[CULPRITS_PER_ROW + 1];
};

static struct victim_pairs *find_victim(struct waits *waits, uint64_t serial)
{
	struct victim_pairs **found = tfind(&serial, &waits->victims, compare_u64);

	if (found)
		return *found;

	struct victim_pairs *victim = xcalloc(1, sizeof(*victim));

	victim->serial = serial;
	if (!tsearch(victim, &waits->victims, compare_u64))
		exit_out_of_memory();
	return victim;
}

static struct pair_total *add_pair(struct waits *waits, struct victim_pairs *victim,
				   uint64_t culprit)
{
	struct pair_total *pair = xmalloc(sizeof(*pair));

	*pair = (struct pair_total){ victim, culprit, .serial = ++waits->serials };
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

static size_t room_for_culprits(const struct victim_pairs *victim, uint64_t waited)
{
	for (size_t i = 0; i < victim->count; i++)
		waited += victim->pairs[i]->weight;
	return waited >= SMALL_WAIT ? CULPRITS_PER_ROW : FEW_CULPRITS;
}

/* A culprit that does not fit takes the place of one that has lately mattered less. */
static struct pair_total *place_culprit(struct waits *waits, struct victim_pairs *victim,
					struct culprit_time waited)
{
	struct pair_total *others = find_pair(victim, CULPRIT_OTHERS);
	size_t named = victim->count - (others != NULL);
	bool is_admitted =
		waited.time >= SMALL_WAIT || named < FEW_CULPRITS || waits->admits_small_waits;

	if (waited.culprit == CULPRIT_OTHERS || !is_admitted)
		return others ?: add_pair(waits, victim, CULPRIT_OTHERS);
	if (named < room_for_culprits(victim, waited.time) && waits->named < PAIR_LIMIT)
		return add_pair(waits, victim, waited.culprit);

	struct pair_total *lightest = lightest_pair(victim);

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

static int compare_with_row(const void *serial, const void *row)
{
	return compare_u64(serial, &((const struct row *)row)->key);
}

/* NOT_FOUND for what is no row, or has left the table. */
static size_t position_of(const struct schema *cgroups, uint64_t serial)
{
	const struct row *row = bsearch(&serial, cgroups->rows.items, cgroups->rows.count,
					sizeof(*row), compare_with_row);

	return row ? (size_t)(row - cgroups->rows.items) : NOT_FOUND;
}

/* `cgroups` is NULL if none has left. */
static bool is_over(const struct pair_total *pair, const struct schema *cgroups)
{
	if (pair->quiet > LONGEST_QUIET)
		return true;
	if (!cgroups)
		return false;
	if (pair->culprit < CULPRIT_IDLE && position_of(cgroups, pair->culprit) == NOT_FOUND)
		return true;
	return position_of(cgroups, pair->victim->serial) == NOT_FOUND;
}

static void age_pairs(struct waits *waits, const struct schema *new_cgroups, bool halves)
{
	size_t kept = 0;

	FOR_EACH(item, &waits->pairs) {
		struct pair_total *pair = *item;
		struct victim_pairs *victim = pair->victim;

		pair->weight >>= halves;
		pair->quiet += halves;
		if (victim && !is_over(pair, new_cgroups)) {
			pair->position = kept;
			waits->pairs.items[kept++] = pair;
			continue;
		}
		if (victim)
			drop_pair(waits, pair);
		if (victim && victim->count == 0) {
			tdelete(victim, &waits->victims, compare_u64);
			free(victim);
		}
		free(pair);
	}
	waits->pairs.count = kept;
}

/* The keys of the cgroups, copied into the new schema as its pairs need them. */
struct keys {
	struct schema *schema;
	const struct schema *cgroups;
	const char **copies;
};

static const char *key_of(struct keys keys, uint64_t serial)
{
	if (serial >= CULPRIT_IDLE)
		return serial == CULPRIT_IDLE ? IDLE_ROW : OTHER_CULPRITS;

	size_t position = position_of(keys.cgroups, serial);

	if (!keys.copies[position])
		keys.copies[position] = schema_copy_string(
			keys.schema, keys.cgroups->levels.items->domains.items[position].key);
	return keys.copies[position];
}

static struct domain describe_pair(struct keys keys, const struct pair_total *pair)
{
	struct arena *arena = &keys.schema->arena;
	const char *victim = key_of(keys, pair->victim->serial);
	const char *culprit = key_of(keys, pair->culprit);
	const struct label labels[] = { { "cgroup", victim, LABEL_TEXT },
					{ "culprit", culprit, LABEL_TEXT } };
	char *key = ARENA_NEW(arena, char, strlen(victim) + strlen(culprit) + 2);

	stpcpy(stpcpy(stpcpy(key, victim), "\n"), culprit);
	return (struct domain){
		.key = key,
		.name = key,
		.cpus = "",
		.labels = { arena_copy(arena, labels, sizeof(labels)), LENGTH(labels),
			    LENGTH(labels) },
	};
}

static struct schema *new_schema(void)
{
	struct schema *schema = schema_new("waits");

	ARRAY_PUSH(&schema->arena, &schema->levels)->name = "wait";
	schema->has_names = schema->times_are_run_time = schema->is_sparse = true;
	return schema;
}

struct schema *describe_no_waits(void)
{
	struct schema *schema = new_schema();

	schema->status = (struct status){ STATE_UNSUPPORTED, "cgroups have no wait-time", NULL };
	return schema;
}

static struct schema *describe_waits(const struct waits *waits, const struct schema *cgroups)
{
	struct schema *schema = new_schema();
	struct schema_level *level = schema->levels.items;
	size_t count = waits->pairs.count;
	uint32_t *positions = ARENA_NEW(&schema->arena, uint32_t, count);
	AUTO_FREE const char **copies = xcalloc(cgroups->rows.count, sizeof(*copies));
	struct schema_event *event =
		describe_event(schema, waits->plan, waits->plan->wait_event, "");

	schema->configured = true;
	schema->row_of_cell = level->domain_of_row = positions;
	schema->cell_count = schema->rows.count = level->domains.count = level->online = count;
	schema->rows.items = ARENA_NEW(&schema->arena, struct row, count);
	level->domains.items = ARENA_NEW(&schema->arena, struct domain, count);
	for (size_t i = 0; i < count; i++) {
		const struct pair_total *pair = waits->pairs.items[i];

		positions[i] = (uint32_t)i;
		schema->rows.items[i] = (struct row){ .key = pair->serial, .online = true };
		level->domains.items[i] =
			describe_pair((struct keys){ schema, cgroups, copies }, pair);
	}
	*ARRAY_PUSH(&schema->arena, &schema->columns) =
		(struct column){ .id = waits->column, .count = count };
	*ARRAY_PUSH(&schema->arena, &event->columns) = 0;
	event->help = "Time that a cgroup's tasks waited while the culprit's had the CPU.";
	event->series = NULL;
	event->peak = false;
	event->levels = 1;
	return schema;
}

static void write_pair(struct frame *frame, struct pair_total *pair)
{
	frame_table_set(&frame->tables[TABLE_WAITS], pair->position,
			&(struct cell){ .total = pair->total, .state = CELL_COUNTING });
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
		age_pairs(waits, has_new_cgroups || waits->changed ? cgroups : NULL, halves);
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
	waits->admits_small_waits = now - waits->admitted_at >= SMALL_WAITS_ADMITTED_EVERY;
	if (waits->admits_small_waits)
		waits->admitted_at = now;
}

void waits_clear(struct waits *waits)
{
	FOR_EACH(pair, &waits->pairs)
		free(*pair);
	free(waits->pairs.items);
	free(waits->risen.items);
	tdestroy(waits->victims, free);
	*waits = (struct waits){ 0 };
}
