#include "daemon/collect/cgroup/charges.h"

enum {
	ACCOUNTS_AT_ONCE = 32,
	CACHE_LINE = 64,
};

static void collect_culprits(const struct charged_rows *rows, struct account *account,
			     const struct cgroup_row *victim, uint64_t unlisted)
{
	struct culprit_time culprit_times[ACCOUNT_CULPRITS + 1];
	size_t count = 0;

	for (size_t i = 0; i < ACCOUNT_CULPRITS; i++) {
		uint64_t word = attribution_take(&account->culprits[i]);
		uint64_t culprit = (word >> CULPRIT_SHIFT) - 1, time = word & CULPRIT_TIME_MASK;

		if (time == 0)
			continue;
		if (culprit == ACCOUNT_IDLE)
			culprit_times[count++] = (struct culprit_time){ CULPRIT_IDLE, time };
		else if (culprit < ATTRIBUTION_ACCOUNTS && rows->of_account[culprit])
			culprit_times[count++] =
				(struct culprit_time){ rows->of_account[culprit]->serial, time };
		else
			unlisted += time;
	}
	if (unlisted > 0)
		culprit_times[count++] = (struct culprit_time){ CULPRIT_OTHERS, unlisted };
	waits_add(rows->waits, victim, culprit_times, count);
}

static struct counts take_charge(struct charge *charge, const uint64_t *words)
{
	uint64_t missed = attribution_take(&charge->missed);

	return (struct counts){ attribution_take(&charge->count),
				words[WORD_READ] + words[WORD_UNREAD],
				words[WORD_READ] - MIN(missed, words[WORD_READ]) };
}

static struct counts rise_of_word(const uint64_t *words, size_t word)
{
	return (struct counts){ words[word], words[WORD_ON_CPU], words[WORD_ON_CPU] };
}

void charges_collect_all(const struct charged_rows *rows, uint32_t number)
{
	struct account *account = attribution_account(rows->maps, number);
	struct charge *charges = attribution_charges(rows->maps, number);
	struct cgroup_row *row = rows->of_account[number];
	size_t events = rows->table->events;
	uint64_t words[WORD_COUNT], columns = 0;

	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = attribution_take(&account->words[i]);
	for (size_t i = 0; i < events; i++) {
		struct column_source source = rows->sources[i];
		struct counts *fresh = &row->counts[i].fresh;
		struct counts rise = source.is_counter ? take_charge(&charges[source.index], words)
						       : rise_of_word(words, source.index);

		columns |= (uint64_t)(rise.value > 0 || rise.enabled > 0) << i;
		*fresh = (struct counts){ fresh->value + rise.value, fresh->enabled + rise.enabled,
					  fresh->running + rise.running };
	}
	for (size_t i = 0; i < WAIT_BUCKETS; i++) {
		uint64_t waits = words[TIME_FIRST_BUCKET + i];

		columns |= (uint64_t)(waits > 0) << (events + i);
		row->buckets[i] += waits;
	}
	cgroup_table_mark_fresh(rows->table, row, columns);
	collect_culprits(rows, account, row, words[WORD_UNLISTED]);
}

/* Whatever else is charged to an account comes with one of these, or is soon followed by one. */
static bool has_time(const struct account *account)
{
	return __atomic_load_n(&account->words[WORD_ON_CPU], __ATOMIC_RELAXED) |
	       __atomic_load_n(&account->words[WORD_READ], __ATOMIC_RELAXED) |
	       __atomic_load_n(&account->words[WORD_UNREAD], __ATOMIC_RELAXED) |
	       __atomic_load_n(&account->words[TIME_WAIT], __ATOMIC_RELAXED) |
	       __atomic_load_n(&account->words[TIME_THROTTLED], __ATOMIC_RELAXED);
}

static void prefetch(const void *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += CACHE_LINE)
		__builtin_prefetch((const char *)start + offset, 1);
}

/* Each exchange waits for the loads before it, so cache misses would come one at a time. */
static void collect_some(const struct charged_rows *rows, const uint16_t *accounts, size_t count)
{
	uint16_t charged[ACCOUNTS_AT_ONCE];
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		charged[found] = accounts[i];
		found += has_time(attribution_account(rows->maps, accounts[i]));
	}
	for (size_t i = 0; i < found; i++) {
		const struct cgroup_row *row = rows->of_account[charged[i]];

		prefetch(attribution_account(rows->maps, charged[i]), sizeof(struct account));
		prefetch(attribution_charges(rows->maps, charged[i]), sizeof(struct charge));
		prefetch(row->buckets, sizeof(row->buckets));
		prefetch(row->counts, rows->table->events * sizeof(*row->counts));
	}
	for (size_t i = 0; i < found; i++)
		charges_collect_all(rows, charged[i]);
}

void charges_collect(const struct charged_rows *rows, const uint16_t *accounts, size_t count)
{
	for (size_t done = 0; done < count; done += ACCOUNTS_AT_ONCE)
		collect_some(rows, accounts + done, MIN(count - done, ACCOUNTS_AT_ONCE));
}
