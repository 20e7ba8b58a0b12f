/* The daemon's side of attribution.bpf.c, which charges time and counts to cgroups and CPUs. */
#pragma once

#include "base/macros.h"
#include "daemon/kernel/attribution.bpf.h"

/* In place of a descriptor: the CPU's type has no such event, or it has and cannot count it now. */
enum {
	COUNTER_ABSENT = -2,
	COUNTER_CLOSED = -1
};

struct attribution;

/* The memory that is shared with the kernel. */
struct attribution_maps {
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

/*
 * Returns 0 or -errno. No CPU charges anything until it is given counters. Without `has_cgroups`
 * there are only the accounts before ACCOUNT_FIRST_FREE.
 */
int attribution_new(size_t events, size_t cpus, bool has_cgroups, struct attribution **ret);
/* The same, where a thread has the account that its id was given, or else its parent's. */
int attribution_new_for_tasks(size_t cpus, struct attribution **ret);
/* Goes from FIRST_ACCOUNTS to all, which takes some milliseconds. Returns 0 or -errno. */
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
