/* Part of attribution.bpf.c: which account a task has, and how an amount gets there. */
#pragma once

#include "daemon/kernel/more_accounts.bpf.h"

/* The daemon sizes these. */
MAP(cpus, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct attribution_cpu), 1);
MAP(cpu_accounts, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct account), 1);
MAP(accounts, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct account), 1);
MAP(charges, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct charge), 1);
MAP(account_of, HASH, 0, sizeof(__u64), sizeof(__u32), 1);

#define PLACE_FOR_MAP(name, inner)                        \
	struct {                                          \
		__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); \
		__uint(key_size, sizeof(__u32));          \
		__uint(value_size, sizeof(int));          \
		__uint(max_entries, 1);                   \
		__array(values, inner);                   \
	} name SEC(".maps")

PLACE_FOR_MAP(more_accounts, struct accounts_map);
PLACE_FOR_MAP(more_account_of, struct account_of_map);

struct attribution_globals globals = { 0 };

/* What an amount is added to: a word, an event's count or missed time, or a culprit. */
enum {
	FIELD_COUNTS = 64,
	FIELD_MISSED = FIELD_COUNTS + ATTRIBUTION_EVENTS,
	FIELD_CULPRITS = FIELD_MISSED + ATTRIBUTION_EVENTS,
	FIELD_BITS = 16,
};

enum {
	LEVELS_SEARCHED = 32
};

static __always_inline struct attribution_cpu *find_cpu(__u32 number)
{
	return bpf_map_lookup_elem(&cpus, &number);
}

static __always_inline struct attribution_cpu *this_cpu(void)
{
	return find_cpu(bpf_get_smp_processor_id());
}

static __always_inline void *find_in(void *map, __u32 position)
{
	return map ? bpf_map_lookup_elem(map, &position) : 0;
}

static __always_inline struct account *find_account(__u32 number)
{
	if (number < FIRST_ACCOUNTS)
		return find_in(&accounts, number);
	if (number >= ATTRIBUTION_ACCOUNTS)
		return find_in(&cpu_accounts, number - ATTRIBUTION_ACCOUNTS);
	return find_in(find_in(&more_accounts, 0), number - FIRST_ACCOUNTS);
}

static __always_inline struct charge *find_charge(__u32 account, __u32 event)
{
	if (account < FIRST_ACCOUNTS)
		return find_in(&charges, account * globals.events + event);

	__u64 position = (account - FIRST_ACCOUNTS) * globals.events + event;
	__u64 within = position % CHARGES_PER_ELEMENT;
	struct charge *charges = find_in(find_in(&more_accounts, 0),
					 FURTHER_ACCOUNTS + position / CHARGES_PER_ELEMENT);

	/* The compiler knows the range of a remainder, and the verifier does not. */
	__asm__ volatile("" : "+r"(within));
	if (!charges || within >= CHARGES_PER_ELEMENT)
		return 0;
	/* This keeps the addition after the test. */
	__asm__ volatile("" : "+r"(within));
	return charges + within;
}

/*
 * With no place free, the smallest culprit makes way for a larger one. It is searched for twice,
 * because the verifier would walk the loop again for each place that might be remembered.
 */
static __always_inline void deposit_culprit(struct account *account, __u64 culprit, __u64 time)
{
	__u64 least = CULPRIT_TIME_MASK, unlisted = time;

	for (__u32 i = 0; i < ACCOUNT_CULPRITS; i++) {
		__u64 word = account->culprits[i];

		if (word >> CULPRIT_SHIFT == culprit + 1) {
			__sync_fetch_and_add(&account->culprits[i], time);
			return;
		}
		least = MIN(least, word & CULPRIT_TIME_MASK);
	}
	for (__u32 i = 0; least < time && i < ACCOUNT_CULPRITS; i++) {
		__u64 listed = account->culprits[i] & CULPRIT_TIME_MASK;

		if (listed <= least) {
			account->culprits[i] = (culprit + 1) << CULPRIT_SHIFT | time;
			unlisted = listed;
			break;
		}
	}
	__sync_fetch_and_add(&account->words[WORD_UNLISTED], unlisted);
}

#ifdef HAS_NOTES
static __always_inline void mark_charged(__u32 number);
#endif

GLOBAL int deposit(__u32 key, __u64 amount)
{
	__u32 number = key >> FIELD_BITS;
	__u64 field = key & ((1 << FIELD_BITS) - 1);

	if (field >= FIELD_COUNTS && field < FIELD_CULPRITS) {
		struct charge *charge = find_charge(number, field % ATTRIBUTION_EVENTS);

		if (charge)
			__sync_fetch_and_add(
				field < FIELD_MISSED ? &charge->count : &charge->missed, amount);
		return 0;
	}

	struct account *account = find_account(number);

	/* The verifier must see the bound on the very register that indexes. */
	__asm__ volatile("" : "+r"(field));
	if (account && field < WORD_COUNT)
		__sync_fetch_and_add(&account->words[field], amount);
	else if (account)
		deposit_culprit(account, field - FIELD_CULPRITS, amount);
#ifdef HAS_NOTES
	mark_charged(number);
#endif
	return 0;
}

/*
 * All CPUs share the accounts, so that these take no more memory on a larger machine. Each CPU
 * sums its amounts apart until it is settled, or their cache lines would move at every switch.
 */
GLOBAL int add(__u32 account, __u32 field, __u64 amount)
{
	struct attribution_cpu *cpu = this_cpu();
	__u32 key = account << FIELD_BITS | field;

	if (!cpu || amount == 0)
		return 0;
	if (cpu->settling || !cpu->counted)
		return deposit(key, amount);

	typeof(&cpu->pending[0]) pending = &cpu->pending[key * 0x9e3779b1U >> (32 - PENDING_BITS)];

	if (pending->key != key) {
		if (pending->amount > 0)
			deposit(pending->key, pending->amount);
		pending->key = key;
		pending->amount = 0;
	}
	pending->amount += amount;
	cpu->has_pending = 1;
	return 0;
}

static __always_inline void deposit_pending(struct attribution_cpu *cpu)
{
	cpu->has_pending = 0;
	for (__u32 i = 0; i < 1 << PENDING_BITS; i++)
		if (cpu->pending[i].amount > 0) {
			deposit(cpu->pending[i].key, cpu->pending[i].amount);
			cpu->pending[i].amount = 0;
		}
}

/* For the scheduler's times, which are also kept by CPU. */
static __always_inline void add_time(const struct attribution_cpu *cpu, __u32 account, __u32 time,
				     __u64 amount)
{
	if (amount == 0)
		return;
	add(account, time, amount);
	add(cpu->own_account, time, amount);
}

GLOBAL __u64 ancestor_id(__u64 address, __u64 level)
{
	const struct cgroup___before_6_1 *old = (void *)address;
	const struct cgroup *cgroup = (void *)address, *ancestor = 0;
	__u64 id = 0;

	if (HAS(cgroup___before_6_1, ancestor_ids)) {
		bpf_probe_read_kernel(&id, sizeof(id), (char *)&old->ancestor_ids + level * 8);
		return id;
	}
	bpf_probe_read_kernel(&ancestor, 8, (char *)&cgroup->ancestors + level * 8);
	return BPF_CORE_READ(ancestor, kn, id);
}

/* Its own, or else ACCOUNT_ROOT. */
GLOBAL int account_of_cgroup(__u64 id)
{
	const __u32 *account = bpf_map_lookup_elem(&account_of, &id);

	if (account)
		return *account;

	void *more = find_in(&more_account_of, 0);

	account = more ? bpf_map_lookup_elem(more, &id) : 0;
	return account ? *account : ACCOUNT_ROOT;
}

/*
 * The account of the cgroup or its nearest ancestor. Anyone with a subtree can nest without end,
 * so only the levels nearest to the cgroup and those nearest to the top are searched.
 */
GLOBAL int search_account(__u64 address)
{
	__s64 level = BPF_CORE_READ((const struct cgroup *)address, level);

	for (__u32 step = 0; step < 2 * LEVELS_SEARCHED && level > 0; step++, level--) {
		if (step == LEVELS_SEARCHED)
			level = MIN(level, LEVELS_SEARCHED);

		__u32 account = account_of_cgroup(ancestor_id(address, level));

		if (account != ACCOUNT_ROOT)
			return account;
	}
	return ACCOUNT_ROOT;
}

static __always_inline __u32 account_of_thread(__u64 id)
{
	const __u32 *account = bpf_map_lookup_elem(&account_of, &id);

	return account ? *account : ACCOUNT_ROOT;
}

static __always_inline __u32 account_of_task(struct attribution_cpu *cpu,
					     const struct task_struct *task, const int direct)
{
	if (READ(direct, task, pid) == 0)
		return ACCOUNT_IDLE;
	if (globals.follows_tasks)
		return account_of_thread(READ(direct, task, pid));

	const struct css_set *cgroups = READ(direct, task, cgroups);
	const struct cgroup *cgroup = READ(direct, cgroups, dfl_cgrp);
	const struct kernfs_node *node = READ(direct, cgroup, kn);
	__u64 id = READ(direct, node, id);
	__u32 generation = globals.generation;
	typeof(&cpu->known[0]) known = &cpu->known[(id * 0x9e3779b1U >> 20) % KNOWN_CGROUPS];

	if (known->id == id && known->generation == generation)
		return known->account;

	__u32 account = search_account(address_of(cgroup));

	*known = (typeof(*known)){ id, generation, account };
	return account;
}
