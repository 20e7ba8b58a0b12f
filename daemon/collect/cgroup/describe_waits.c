/*
 * The schema of the table of waits: a row for each pair. On a busy machine pairs change at every
 * sweep, so each is described once, in a base that the schemas share.
 */
#include "daemon/collect/cgroup/waits.h"
#include "daemon/collect/describe.h"

enum {
	PAIR_LABELS = 2,
	FEWEST_DROPPED_NAMES = 64, /* for which a new base is made */
};

static const char *key_of(const struct schema *cgroups, uint64_t serial)
{
	if (serial >= CULPRIT_IDLE)
		return serial == CULPRIT_IDLE ? IDLE_ROW : OTHER_CULPRITS;
	return cgroups->levels.items->domains.items[schema_find_row(cgroups, serial)].key;
}

static void name_pair(struct waits *waits, struct pair_total *pair, const struct schema *cgroups)
{
	struct arena *arena = &((struct schema *)waits->names)->arena;
	const char *victim = arena_strdup(arena, key_of(cgroups, pair->row));
	const char *culprit = key_of(cgroups, pair->culprit);
	char *key = ARENA_NEW(arena, char, strlen(victim) + strlen(culprit) + 2);
	char *end_of_key = stpcpy(stpcpy(key, victim), "\n");
	const struct label labels[PAIR_LABELS] = { { "cgroup", victim, LABEL_TEXT },
						   { "culprit", end_of_key, LABEL_TEXT } };

	stpcpy(end_of_key, culprit);
	pair->key = key;
	pair->labels = arena_copy(arena, labels, sizeof(labels));
	waits->names_count++;
}

static void name_pairs(struct waits *waits, const struct schema *cgroups)
{
	bool renews =
		!waits->names || waits->names_count > 2 * waits->pairs.count + FEWEST_DROPPED_NAMES;

	if (renews) {
		schema_hold(&waits->names, schema_new("waits"));
		waits->names_count = 0;
	}
	FOR_EACH(pair, &waits->pairs)
		if (renews || !(*pair)->key)
			name_pair(waits, *pair, cgroups);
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

struct schema *describe_waits(struct waits *waits, const struct schema *cgroups)
{
	struct schema *schema = new_schema();
	struct schema_level *level = schema->levels.items;
	size_t count = waits->pairs.count;
	uint32_t *positions = ARENA_NEW(&schema->arena, uint32_t, count);
	struct schema_event *event =
		describe_event(schema, waits->plan, waits->plan->wait_event, "");

	name_pairs(waits, cgroups);
	schema_hold(&schema->base, waits->names);
	schema->configured = true;
	schema->row_of_cell = level->domain_of_row = positions;
	schema->cell_count = schema->rows.count = level->domains.count = level->online = count;
	schema->rows.items = ARENA_NEW(&schema->arena, struct row, count);
	level->domains.items = ARENA_NEW(&schema->arena, struct domain, count);
	for (size_t i = 0; i < count; i++) {
		const struct pair_total *pair = waits->pairs.items[i];

		positions[i] = (uint32_t)i;
		schema->rows.items[i] = (struct row){ .key = pair->serial, .online = true };
		level->domains.items[i] = (struct domain){
			.key = pair->key,
			.name = pair->key,
			.cpus = "",
			.labels = { pair->labels, PAIR_LABELS, PAIR_LABELS },
		};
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
