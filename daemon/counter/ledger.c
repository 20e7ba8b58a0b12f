#include "daemon/counter/ledger.h"

struct move {
	const struct ledger *old;
	struct ledger fresh;
	uint32_t *moved_to;
	uint64_t now;
};

static void add_store(struct move *move, const char *key, const struct store *old,
		      const struct cpuset *wanted)
{
	struct ledger *ledger = &move->fresh;
	struct store *store = ARRAY_PUSH(&ledger->arena, &ledger->stores);
	struct cpuset cpus = *wanted;
	size_t next = old ? old->first : 0, end = old ? old->first + old->count : 0;

	for (size_t i = next; i < end; i++)
		cpuset_add(&cpus, move->old->places.items[i].cpu);
	*store = (struct store){ .key = arena_strdup(&ledger->arena, key),
				 .first = ledger->places.count,
				 .born = next < end ? old->born : move->now };
	FOR_EACH_CPU (cpu, &cpus) {
		struct place place = { .cpu = cpu, .fd = -1, .renewed = true };

		if (next < end && move->old->places.items[next].cpu == cpu) {
			place = move->old->places.items[next];
			move->moved_to[next++] = ledger->places.count;
		}
		if (!place.wanted)
			place.unfed_since = move->now;
		place.wanted = cpuset_has(wanted, cpu);
		*ARRAY_PUSH(NULL, &ledger->places) = place;
		store->count++;
	}
}

/* A source that never could be counted needs no tallies, however many CPUs there are. */
static struct cpuset wanted_cpus(const struct source *source, const struct store *old)
{
	struct cpuset cpus = { 0 };

	if (source->verdict.state == STATE_OK || source->verdict.state == STATE_PAUSED ||
	    (old && old->count > 0)) {
		cpus = *source->cpus;
		if (source->withheld)
			cpuset_unite(&cpus, source->withheld);
	}
	return cpus;
}

static void rearrange(struct mark *mark, const struct move *move)
{
	struct tally *tallies = xcalloc(move->fresh.places.count, sizeof(*tallies));

	for (size_t i = 0; i < mark->count; i++)
		if (move->moved_to[i] != NO_TALLY)
			tallies[move->moved_to[i]] = mark->tallies[i];
	free(mark->tallies);
	mark->tallies = tallies;
	mark->count = move->fresh.places.count;
}

uint32_t *ledger_update(struct ledger *ledger, struct marks *marks, const struct plan *plan,
			bool keep_missing, uint64_t now)
{
	struct move move = { .old = ledger, .now = now };
	AUTO_FREE const struct store **old_of = xcalloc(plan->sources.count, sizeof(*old_of));
	struct mark *mark;

	move.moved_to = xcalloc(ledger->places.count, sizeof(*move.moved_to));
	for (size_t i = 0; i < ledger->places.count; i++)
		move.moved_to[i] = NO_TALLY;
	FOR_EACH (old, &ledger->stores) {
		size_t position = lookup_get(&plan->source_positions, old->key);

		if (position != NOT_FOUND)
			old_of[position] = old;
	}
	for (size_t i = 0; i < plan->sources.count; i++) {
		struct cpuset wanted = wanted_cpus(&plan->sources.items[i], old_of[i]);

		add_store(&move, plan->sources.items[i].key, old_of[i], &wanted);
	}
	FOR_EACH (old, &ledger->stores)
		if (keep_missing && old->count > 0 &&
		    lookup_get(&plan->source_positions, old->key) == NOT_FOUND)
			add_store(&move, old->key, old, &(struct cpuset){ 0 });

	marks_trim(marks);
	LIST_FOREACH (mark, marks, link)
		rearrange(mark, &move);
	ledger_free(ledger);
	*ledger = move.fresh;
	return move.moved_to;
}

void ledger_free(struct ledger *ledger)
{
	arena_free(&ledger->arena);
	free(ledger->places.items);
}

uint32_t ledger_find(const struct ledger *ledger, const struct store *store, int cpu)
{
	size_t low = store->first, high = store->first + store->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ledger->places.items[middle].cpu == cpu)
			return (uint32_t)middle;
		if (ledger->places.items[middle].cpu < cpu)
			low = middle + 1;
		else
			high = middle;
	}
	return NO_TALLY;
}
