/* What attribution.bpf.c and the daemon share. */
#pragma once

#include <linux/bpf.h>

#include "daemon/kernel/times.bpf.h"

enum {
	ATTRIBUTION_EVENTS = 32,
	ATTRIBUTION_ACCOUNTS = 8192,
	FIRST_ACCOUNTS = 1536,	     /* the rest take no memory until the daemon adds them */
	ATTRIBUTION_CGROUPS = 8192,  /* that have an account, of their own or shared */
	ATTRIBUTION_THREADS = 12288, /* the same, where tasks are followed */
	ATTRIBUTION_SPARES = 3072,
	ATTRIBUTION_RING_SIZE = 256 << 10,
	ATTRIBUTION_PATH_SIZE = 1024, /* the kernel's TRACE_CGROUP_PATH_LEN */
};

/* A cgroup that has no account is charged to that of its nearest ancestor. */
enum {
	ACCOUNT_ROOT,
	ACCOUNT_OVERFLOW,
	ACCOUNT_IDLE,
	ACCOUNT_FIRST_FREE
};

/* The cgroups that have such an account are in a map that comes with the further accounts. */
static inline int account_needs_more_maps(__u32 account)
{
	return account >= FIRST_ACCOUNTS || account == ACCOUNT_OVERFLOW;
}

/* An account's words, after the scheduler's times. */
enum {
	WORD_ON_CPU = TIME_COUNT, /* as run time, with interrupts and steal */
	WORD_READ,		  /* time on a CPU for which the counters were read */
	WORD_UNREAD,		  /* and for which they were not, to keep within the budget */
	WORD_UNLISTED,		  /* waiting that is in none of the culprits */
	WORD_COUNT,
};

enum {
	ACCOUNT_CULPRITS = 19,
	CULPRIT_SHIFT = 48
};

#define CULPRIT_TIME_MASK ((1ULL << CULPRIT_SHIFT) - 1)

/* The kernel adds to each word, and the daemon exchanges it for zero. Each CPU has one too,
 * with a number from ATTRIBUTION_ACCOUNTS on. */
struct account {
	__u64 words[WORD_COUNT];
	/* Time waited behind an account, with 1 + its number above CULPRIT_SHIFT. 0 if free. */
	__u64 culprits[ACCOUNT_CULPRITS];
};

/* Whatever else is charged to an account comes with one of these, or is soon followed by one. */
static inline int account_has_time(const volatile struct account *account)
{
	return (account->words[TIME_RUN] | account->words[TIME_WAIT] |
		account->words[TIME_THROTTLED] | account->words[TIME_STEAL] |
		account->words[WORD_ON_CPU] | account->words[WORD_READ] |
		account->words[WORD_UNREAD]) != 0;
}

enum {
	ACCOUNT_SET_WORDS = ATTRIBUTION_ACCOUNTS / 64
};

struct account_set {
	__u64 words[ACCOUNT_SET_WORDS];
};

/* An account has one for each event. */
struct charge {
	__u64 count;
	__u64 missed; /* the part of WORD_READ in which the event was not running */
};

enum {
	FURTHER_ACCOUNTS = ATTRIBUTION_ACCOUNTS - FIRST_ACCOUNTS,
	CHARGES_PER_ELEMENT = sizeof(struct account) / sizeof(struct charge),
};

_Static_assert(sizeof(struct account) % sizeof(struct charge) == 0, "charges must lie end to end");

/* All of .bss. */
struct attribution_globals {
	/* The daemon sets these. */
	__u64 root;	  /* the cgroup at the top of its mount, or 0 if it wants no notices */
	__u32 generation; /* rises when a cgroup's account changes */
	__u32 events;
	__u32 waiter_mask; /* the size of the map, which is a power of two, less one */
	__u32 reads_are_budgeted;
	__u32 follows_tasks; /* accounts go by thread id, in place of cgroup id */

	__u32 lacks_waits; /* the kernel has no CONFIG_SCHED_INFO or CONFIG_FAIR_GROUP_SCHED */
	__u64 reads_resume_at;
	__u64 lost_notices;
	__u64 lost_cgroups; /* new ones whose notice was lost */
	__u64 lost_tasks;   /* followed ones for which there was no room */
	/* A queue of unused accounts, from the daemon, for new cgroups. */
	__u64 spares_given;
	__u64 spares_taken;
	__u16 spares[ATTRIBUTION_SPARES];
	__u64 reads_paid_until;	    /* far from what each switch reads */
	struct account_set used;    /* those that have a row; the daemon sets it */
	struct account_set charged; /* since the collector of notes last moved them */
};

enum {
	RECENT_SLICES = 8,
	OLD_SLICES = 32,
	PENDING_BITS = 7,
	KNOWN_CGROUPS = 32,
};

/* A time in which one account had the CPU. */
struct slice {
	__u64 length;
	__u32 account;
};

/* One for each CPU. Times are on its run queue's clock, but for `since`. */
struct attribution_cpu {
	/* The daemon sets these. */
	__u32 counted;
	__u32 first_slot;
	__u32 own_account;
	__u32 unread;	    /* a bit for each event that this CPU does not have */
	__u32 taking_turns; /* a bit for each event that is disabled for part of the time */

	__u32 pid;     /* of the running thread */
	__u32 account; /* of that thread */
	__u32 settling;
	__u32 needs_timer; /* for its next note */
	__u32 has_pending;
	__u32 until_timed; /* switches before the next whose cost is measured */
	__u32 reading;	   /* the counters were read at `since` */
	__u32 primed;	   /* a bit for each event whose `last` is from its present counter */
	__u64 since;	   /* the monotonic time of `charged_to`; 0 before the first settle */
	__u64 charged_to;
	__u64 not_run; /* the run queue's time in interrupts and steal, as of then */
	__u64 stolen;
	__u64 started;
	__u64 settled_at; /* a monotonic time too */
	__u64 walked;	  /* when the waiting tasks were last looked at */

	__u64 hook_time;
	__u64 reads_time;
	__u64 reads_paid; /* the part of that which the budget knows of */

	__u64 slice_start;
	__u64 remembered; /* the sum of the slices */
	__u32 recent_count;
	__u32 old_count;
	struct slice recent[RECENT_SLICES];
	struct slice old[OLD_SLICES]; /* short ones are merged here */

	struct {
		__u64 id;
		__u32 generation;
		__u32 account;
	} known[KNOWN_CGROUPS];
	struct {
		__u64 amount;
		__u32 key;
	} pending[1 << PENDING_BITS];
	struct {
		__u64 count;
		__u64 stalled; /* time enabled less time running */
	} last[ATTRIBUTION_EVENTS];
} __attribute__((aligned(64)));

/*
 * A cgroup was made or, if its depth is 0, removed. In the ring it ends with its path. One with an
 * id of 0 only wakes the daemon.
 */
struct cgroup_notice {
	__u64 id;
	__u32 depth;			  /* below the root */
	__u16 account;			  /* a spare, or ACCOUNT_ROOT if none was left */
	__u16 ancestor_account;		  /* which it would be charged to without one */
	char path[ATTRIBUTION_PATH_SIZE]; /* from the top of the hierarchy, and maybe cut off */
};
