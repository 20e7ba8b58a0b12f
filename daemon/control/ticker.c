#include "daemon/control/ticker.h"

#include <sys/timerfd.h>

#include "daemon/kernel/kernel.h"

enum {
	TICKS_AT_ONCE = NOTE_LIMIT / 2
};

static void set_timer(const struct ticker *ticker, int flags, uint64_t time, uint64_t period)
{
	const struct itimerspec times = { duration_timespec(period), duration_timespec(time) };

	if (ticker->timer)
		timerfd_settime(event_get_fd(ticker->timer), flags, &times, NULL);
}

static void wake_after_tick(struct ticker *ticker, uint64_t tick)
{
	if (ticker->wakes_at != tick + LATEST_NOTE)
		set_timer(ticker, TFD_TIMER_ABSTIME, ticker->wakes_at = tick + LATEST_NOTE, 0);
}

void ticker_delay(const struct ticker *ticker, uint64_t delay)
{
	if (!ticker->notes)
		set_timer(ticker, 0, delay, ticker->interval);
}

struct notes *ticker_catch_up(struct ticker *ticker)
{
	struct notes *notes = notes_hold(ticker->notes);

	if (!notes)
		return NULL;
	for (struct noted_tick tick; notes_first(notes, &tick);) {
		ticker->owner.take_first_note(ticker->owner.context, tick.note.time);
		ticker->kernel_took_last = true;
	}
	if (notes_claim_tick(notes, kernel_now())) {
		ticker->owner.tick(ticker->owner.context);
		ticker->kernel_took_last = false;
	}
	return notes;
}

/* Until the kernel shows that its timers run, each tick is waited for. */
static uint64_t last_tick_to_sleep_through(const struct ticker *ticker)
{
	uint64_t next = notes_next_tick(ticker->notes);
	uint64_t deadline = ticker->owner.deadline(ticker->owner.context);

	if (!ticker->kernel_took_last || deadline < next)
		return next;
	return next +
	       MIN((deadline - next) / ticker->interval, TICKS_AT_ONCE - 1) * ticker->interval;
}

void ticker_follow_deadline(struct ticker *ticker)
{
	wake_after_tick(ticker, last_tick_to_sleep_through(ticker));
}

static void on_timer(int fd, UNUSED short what, void *context)
{
	struct ticker *ticker = context;
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(ticker);
	uint64_t expiries;

	/* Setting the timer clears it, as a read would. */
	if (held) {
		ticker->wakes_at = 0;
		ticker_follow_deadline(ticker);
	} else if (read(fd, &expiries, sizeof(expiries)) > 0) {
		ticker->owner.tick(ticker->owner.context);
	}
}

void ticker_wake_for_next(struct ticker *ticker)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(ticker);

	if (held)
		wake_after_tick(ticker, notes_next_tick(held));
}

void ticker_start(struct ticker *ticker, struct event_base *loop, struct ticker_owner owner)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

	if (fd < 0) {
		log_error("cannot make the tick's timer: %m");
		exit(EXIT_FAILURE);
	}
	ticker->owner = owner;
	ticker->timer = event_new(loop, fd, EV_READ | EV_PERSIST, on_timer, ticker);
	event_add(ticker->timer, NULL);
}

void ticker_stop_notes(struct ticker *ticker)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(ticker);

	if (!held)
		return;
	ticker->next_tick = notes_next_tick(held);
	notes_stop(TAKE(ticker->notes));
}

static uint64_t time_to_next_tick(const struct ticker *ticker)
{
	struct itimerspec times = { 0 };
	uint64_t now = kernel_now();

	if (ticker->next_tick)
		return ticker->next_tick - MIN(now, ticker->next_tick - 1);
	timerfd_gettime(event_get_fd(ticker->timer), &times);
	return (uint64_t)times.it_value.tv_sec * SECOND + (uint64_t)times.it_value.tv_nsec;
}

bool ticker_resume(struct ticker *ticker, uint64_t interval, struct notes *notes)
{
	bool has_changed = ticker->interval != interval;

	ticker->interval = interval;
	if (notes && interval >= SHORTEST_NOTED_INTERVAL) {
		uint64_t next = kernel_now() + (has_changed ? interval : time_to_next_tick(ticker));

		notes_start(ticker->notes = notes, next, interval);
		ticker->wakes_at = 0;
		ticker->kernel_took_last = false;
		wake_after_tick(ticker, next);
	} else if (has_changed || ticker->next_tick) {
		ticker_delay(ticker, has_changed ? interval : time_to_next_tick(ticker));
	}
	ticker->next_tick = 0;
	return has_changed;
}

void ticker_free(struct ticker *ticker)
{
	loop_free_and_close(ticker->timer);
}
