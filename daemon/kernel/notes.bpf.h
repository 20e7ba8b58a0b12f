/* What notes.bpf.c and the daemon share. */
#pragma once

#include "daemon/kernel/attribution.bpf.h"

enum {
	NOTE_LIMIT = 16,
	/* In nanoseconds. A tick that cannot be noted by then is left to the daemon. */
	LATEST_NOTE = 2000000,
	SHORTEST_NOTED_INTERVAL = 10 * LATEST_NOTE,
};

/* One tick. Times are on CLOCK_MONOTONIC. */
struct note {
	__u64 due;
	__u64 time;
	__u64 slept; /* what CLOCK_BOOTTIME is ahead by */
	__u64 accounts_end;
};

/* What an account was charged in a tick. Its charges are in a map of their own. */
struct noted_account {
	struct account account;
	__u64 number;
};

/* The notes and the noted accounts are queues, and these count all that ever went through. */
struct notebook {
	__u64 locked;	/* by the daemon or the collector, for all that follows */
	__u64 interval; /* or 0 for no notes */
	__u64 next_tick;
	__u64 slots; /* of the counters */
	__u64 notes_made, notes_taken;
	__u64 accounts_made, accounts_taken;
	__u64 accounts_listed; /* the end of those that the collector is about to move */
	struct note notes[NOTE_LIMIT];

	__u64 collector_is_armed;
	__u64 cost; /* the timers add their time to it, and the daemon exchanges it for zero */
};

/* For make_timers(), which fills in the kernel's clocks. */
struct kernel_clocks {
	__u64 monotonic;
	__u64 boot;
};
