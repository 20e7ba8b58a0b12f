/*
 * When ticks come. Waking up costs more than the tick itself, since the caches are cold. So where
 * the kernel can note the ticks, the daemon wakes only to take in several at once.
 */
#pragma once

#include "base/loop.h"
#include "daemon/kernel/notes.h"

struct ticker_owner {
	void (*tick)(void *context);
	void (*take_first_note)(void *context, uint64_t time);
	/* By when the notes must have been taken. */
	uint64_t (*deadline)(const void *context);
	void *context;
};

struct ticker {
	struct ticker_owner owner;
	/* A timerfd: the loop's timers read a coarse clock, and often wake twice for an expiry. */
	struct event *timer;
	uint64_t interval;
	struct notes *notes; /* while the kernel is to take the ticks; or NULL */
	uint64_t wakes_at;   /* then */
	bool kernel_took_last;
	uint64_t next_tick; /* as of when the notes were stopped, or 0 */
};

/* Without this, no tick comes. */
void ticker_start(struct ticker *ticker, struct event_base *loop, struct ticker_owner owner);
void ticker_free(struct ticker *ticker);

/* Before the counters change. */
void ticker_stop_notes(struct ticker *ticker);
/* And after. `notes` may be NULL. Returns whether the interval has changed. */
bool ticker_resume(struct ticker *ticker, uint64_t interval, struct notes *notes);

/* Has the next tick come after `delay`, and the rest follow it. */
void ticker_delay(const struct ticker *ticker, uint64_t delay);
/* Takes the ticks up to now. Returns the notes, held so that a sweep may follow; or NULL. */
struct notes *ticker_catch_up(struct ticker *ticker);
/* Takes the ticks up to now, and the next as soon as it has been noted. */
void ticker_wake_for_next(struct ticker *ticker);
/* With the notes held and taken: sleeps for as long as the owner's deadline allows. */
void ticker_follow_deadline(struct ticker *ticker);
