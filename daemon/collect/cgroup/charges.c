#include "daemon/collect/cgroup/charges.h"

enum {
	ACCOUNTS_AT_ONCE = 32
};

static void add_culprits(const struct charged_rows *rows, const struct account *account,
			 const struct cgroup_row *victim)
{
	uint64_t unlisted = account->words[WORD_UNLISTED];
	struct culprit_time culprit_times[ACCOUNT_CULPRITS + 1];
	size_t count = 0;

	for (size_t i = 0; i < ACCOUNT_CULPRITS; i++) {
		uint64_t word = account->culprits[i];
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

static struct counts rise_of_charge(struct charge charge, const __u64 *words)
{
	return (struct counts){ charge.count, words[WORD_READ] + words[WORD_UNREAD],
				words[WORD_READ] - MIN(charge.missed, words[WORD_READ]) };
}

static struct counts rise_of_word(const __u64 *words, size_t word)
{
	return (struct counts){ words[word], words[WORD_ON_CPU], words[WORD_ON_CPU] };
}

static void add_to_row(const struct charged_rows *rows, struct cgroup_row *row,
		       const struct account *account, const struct charge *charges)
{
	const __u64 *words = account->words;
	size_t events = rows->table->events;
	uint64_t columns = 0;

	for (size_t i = 0; i < events; i++) {
		struct column_source source = rows->sources[i];
		struct counts *fresh = &row->counts[i].fresh;
		struct counts rise = source.is_counter
					     ? rise_of_charge(charges[source.index], words)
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
	add_culprits(rows, account, row);
}

void charges_collect_account(const struct charged_rows *rows, uint32_t number)
{
	struct account *live = attribution_account(rows->maps, number), account;
	struct charge *live_charges = attribution_charges(rows->maps, number);
	struct charge charges[ATTRIBUTION_EVENTS];

	for (size_t i = 0; i < WORD_COUNT; i++)
		account.words[i] = attribution_take(&live->words[i]);
	for (size_t i = 0; i < ACCOUNT_CULPRITS; i++)
		account.culprits[i] = attribution_take(&live->culprits[i]);
	for (size_t i = 0; i < rows->maps->globals->events; i++)
		charges[i] = (struct charge){ attribution_take(&live_charges[i].count),
					      attribution_take(&live_charges[i].missed) };
	add_to_row(rows, rows->of_account[number], &account, charges);
}

static void prefetch_row(const struct charged_rows *rows, const struct cgroup_row *row)
{
	prefetch(row->buckets, sizeof(row->buckets));
	prefetch(row->counts, rows->table->events * sizeof(*row->counts));
}

static struct cgroup_row *row_of_noted(const struct charged_rows *rows,
				       const struct noted_account *noted)
{
	return noted->number < ATTRIBUTION_ACCOUNTS ? rows->of_account[noted->number] : NULL;
}

void charges_collect_noted(const struct charged_rows *rows, const struct noted_tick *tick)
{
	for (size_t i = 0; i < tick->account_count; i++) {
		const struct cgroup_row *row = row_of_noted(rows, noted_tick_account(tick, i));

		if (row)
			prefetch_row(rows, row);
	}
	for (size_t i = 0; i < tick->account_count; i++) {
		const struct noted_account *noted = noted_tick_account(tick, i);
		struct cgroup_row *row = row_of_noted(rows, noted);

		if (row)
			add_to_row(rows, row, &noted->account, noted_tick_charges(tick, i));
	}
}

/* Each exchange waits for the loads before it, so cache misses would come one at a time. */
static void collect_some(const struct charged_rows *rows, const uint32_t *accounts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		prefetch(attribution_account(rows->maps, accounts[i]), sizeof(struct account));
		prefetch(attribution_charges(rows->maps, accounts[i]), sizeof(struct charge));
		prefetch_row(rows, rows->of_account[accounts[i]]);
	}
	for (size_t i = 0; i < count; i++)
		charges_collect_account(rows, accounts[i]);
}

void charges_collect(const struct charged_rows *rows)
{
	uint32_t charged[ACCOUNTS_AT_ONCE];
	size_t count = 0;

	FOR_EACH_ACCOUNT(account, &rows->maps->globals->used) {
		charged[count] = account;
		count += account_has_time(attribution_account(rows->maps, account));
		if (count < LENGTH(charged))
			continue;
		collect_some(rows, charged, count);
		count = 0;
	}
	collect_some(rows, charged, count);
}
