/* The daemon's side of attribution.bpf.c, which charges time and counts to cgroups and CPUs. */
#pragma once

#include "daemon/kernel/notes.h"

/* In place of a descriptor: the CPU's type has no such event, or it has and cannot count it now. */
enum {
	COUNTER_ABSENT = -2,
	COUNTER_CLOSED = -1
};

struct attribution;

/* The memory that is shared with the kernel. */
struct attribution_maps {
	struct notes *notes; /* or NULL */
	struct attribution_globals *globals;
	struct attribution_cpu *cpus;
	struct account *cpu_accounts;
	size_t account_count;
	struct account *accounts, *more_accounts;
	struct charge *charges, *more_charges; /* of each account in turn */
};

static inline struct account *attribution_account(const struct attribution_maps *maps,
						  size_t number)
{
	if (number < FIRST_ACCOUNTS)
		return &maps->accounts[number];
	return &maps->more_accounts[number - FIRST_ACCOUNTS];
}

static inline struct charge *attribution_charges(const struct attribution_maps *maps,
						 size_t account)
{
	if (account < FIRST_ACCOUNTS)
		return &maps->charges[account * maps->globals->events];
	return &maps->more_charges[(account - FIRST_ACCOUNTS) * maps->globals->events];
}

enum attribution_kind {
	ATTRIBUTION_OF_CPUS, /* with only the accounts before ACCOUNT_FIRST_FREE */
	ATTRIBUTION_OF_CGROUPS,
	ATTRIBUTION_WITH_NOTES, /* the same, and notes if the kernel can make them */
};

/* Returns 0 or -errno. No CPU charges anything until it is given counters. */
int attribution_new(size_t events, size_t cpus, enum attribution_kind kind,
		    struct attribution **ret);
/* The same, where a thread has the account that its id was given, or else its parent's. */
int attribution_new_for_tasks(size_t cpus, struct attribution **ret);
/* Goes from FIRST_ACCOUNTS to all, which waits twice for RCU. Returns 0 or -errno. */
int attribution_add_accounts(struct attribution *attribution);
void attribution_free(struct attribution *attribution);
const struct attribution_maps *attribution_maps(const struct attribution *attribution);

/*
 * `fds` has one for each event, or is NULL to stop. `changed` has a bit for each that is new, and
 * `taking_turns` for each that is disabled for part of the time.
 */
void attribution_set_counters(struct attribution *attribution, int cpu, const int *fds,
			      uint64_t changed, uint64_t taking_turns);

/* Brings a CPU's charges up to date. The program can also be the tail call of a batch. */
void attribution_settle(struct attribution *attribution, int cpu);
int attribution_settle_program(const struct attribution *attribution);
/* The same with no interrupt, if the CPU has been idle since it was last settled. */
bool attribution_settle_if_idle(struct attribution *attribution, int cpu);

/* Whether that is worth trying. */
static inline bool attribution_saw_no_work(const struct attribution *attribution, int cpu)
{
	const struct attribution_cpu *state = &attribution_maps(attribution)->cpus[cpu];

	return state->account == ACCOUNT_IDLE && !state->has_pending;
}

/* ACCOUNT_ROOT stands for none. A CPU may charge the former account until it is settled. */
uint32_t attribution_find_account(const struct attribution *attribution, uint64_t cgroup);
int attribution_set_account(struct attribution *attribution, uint64_t cgroup, uint32_t account);

/* Readable while attribution_next_notice() has one. */
int attribution_notice_fd(const struct attribution *attribution);
bool attribution_next_notice(struct attribution *attribution, struct cgroup_notice *ret);

/* Returns what the kernel has added to a word of an account, and leaves zero. */
static inline uint64_t attribution_take(__u64 *word)
{
	if (__atomic_load_n(word, __ATOMIC_RELAXED) == 0)
		return 0;
	return __atomic_exchange_n(word, 0, __ATOMIC_RELAXED);
}

static inline void account_set_add(struct account_set *set, uint32_t account)
{
	set->words[account / 64] |= 1ULL << account % 64;
}

static inline void account_set_remove(struct account_set *set, uint32_t account)
{
	set->words[account / 64] &= ~(1ULL << account % 64);
}

/* The first account from `first` on, or ATTRIBUTION_ACCOUNTS. */
static inline uint32_t account_set_next(const struct account_set *set, uint32_t first)
{
	for (; first < ATTRIBUTION_ACCOUNTS; first = (first / 64 + 1) * 64)
		if (set->words[first / 64] >> first % 64)
			return first +
			       (uint32_t)__builtin_ctzll(set->words[first / 64] >> first % 64);
	return ATTRIBUTION_ACCOUNTS;
}

#define FOR_EACH_ACCOUNT(account, set) \
	for (uint32_t account = 0;     \
	     (account = account_set_next(set, account)) < ATTRIBUTION_ACCOUNTS; account++)
