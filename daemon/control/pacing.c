/* Whether a monitor sweeps, and which frame each caller and the history get. */
#include "daemon/control/monitor_state.h"
#include "daemon/kernel/kernel.h"

/* A shorter tick would add a peak that is only noise. */
#define SHORTEST_LAST_TICK (100 * MILLISECOND)

uint64_t monitor_now(void)
{
	return kernel_now();
}

const struct frame *monitor_latest(const struct monitor *monitor)
{
	return monitor->counters.now;
}

static uint64_t age_of(const struct frame *frame)
{
	return kernel_now() - frame->time;
}

typedef void sweep_function(struct counters *counters);

static void sweep_by(struct monitor *monitor, sweep_function *sweep)
{
	sweep(&monitor->counters);
	recent_offer(&monitor->recent, monitor_latest(monitor));
	if (monitor->counters.repair_at <= monitor_latest(monitor)->time)
		event_active(monitor->repair, EV_TIMEOUT, 0);
}

void monitor_catch_up(struct monitor *monitor)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(&monitor->ticker);
}

void pacing_sweep(struct monitor *monitor)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(&monitor->ticker);

	sweep_by(monitor, counters_sweep);
}

static uint64_t time_to_next_shared_frame(const struct monitor *monitor)
{
	uint64_t min_interval = monitor->config->min_interval;

	if (monitor->shared.outdated)
		return 0;
	return min_interval - MIN(age_of(monitor->shared.latest), min_interval);
}

static void record_shared_frame(struct monitor *monitor)
{
	monitor->tick_pending = false;
	recorder_add(&monitor->recorder, monitor->shared.latest, monitor->config->history);
}

static void share_latest_frame(struct monitor *monitor)
{
	frame_hold(&monitor->shared.latest, monitor_latest(monitor));
	recent_offer(&monitor->shared.recent, monitor->shared.latest);
}

static void renew_shared_frame(struct monitor *monitor, sweep_function *sweep)
{
	/* With no other holder, the sweep then has nothing to copy. */
	frame_hold(&monitor->shared.latest, NULL);
	sweep_by(monitor, sweep);
	share_latest_frame(monitor);
	monitor->shared.outdated = false;
	if (monitor->tick_pending)
		record_shared_frame(monitor);
}

static struct window read_shared_frames(struct monitor *monitor)
{
	if (time_to_next_shared_frame(monitor) == 0)
		renew_shared_frame(monitor, counters_sweep);
	return recent_window(&monitor->shared.recent, monitor->shared.latest);
}

struct window monitor_read(struct monitor *monitor, struct caller caller, uint64_t max_age)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(&monitor->ticker);

	if (!access_has(caller, RIGHT_FRESH_FRAMES))
		return read_shared_frames(monitor);
	if (max_age == 0 || age_of(monitor_latest(monitor)) > max_age)
		sweep_by(monitor, counters_sweep);
	return recent_window(&monitor->recent, monitor_latest(monitor));
}

void monitor_expect_reading(struct monitor *monitor, struct caller caller, uint64_t delay)
{
	if (!access_has(caller, RIGHT_FRESH_FRAMES))
		delay = MAX(delay, monitor->config->min_interval);
	turns_expect_reading(&monitor->counters, delay);
}

uint64_t monitor_wait(struct monitor *monitor, struct caller caller, uint64_t since)
{
	monitor_catch_up(monitor);
	if (access_has(caller, RIGHT_FRESH_FRAMES) || monitor->shared.latest->time >= since)
		return 0;
	return time_to_next_shared_frame(monitor);
}

const struct frame *monitor_scrape(struct monitor *monitor)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(&monitor->ticker);
	struct shared_frames *shared = &monitor->shared;
	uint64_t now = kernel_now();

	shared->next_scrape = shared->last_scrape ? now + (now - shared->last_scrape) : 0;
	shared->last_scrape = now;

	const struct frame *frame = read_shared_frames(monitor).to;

	/* A flush while the caches are warm saves a wake-up. */
	if (held) {
		recorder_flush_early(&monitor->recorder);
		ticker_follow_deadline(&monitor->ticker);
	}
	return frame;
}

/* Within min_interval of a scrape, a new shared frame would make the scrape's totals old. */
static bool scrape_is_near(const struct monitor *monitor, uint64_t now)
{
	uint64_t next = monitor->shared.next_scrape;

	return next && MAX(now, next) - MIN(now, next) < monitor->config->min_interval;
}

/* Keeps ticks from coming just before min_interval has passed, which costs a second wake-up. */
static void time_tick_from_shared_frame(struct monitor *monitor)
{
	if (monitor->config->interval == monitor->config->min_interval)
		ticker_delay(&monitor->ticker, MAX(time_to_next_shared_frame(monitor), 1));
}

void monitor_tick(struct monitor *monitor)
{
	uint64_t wait = time_to_next_shared_frame(monitor), interval = monitor->config->interval;

	/* A point of the history spans at least this. */
	turns_expect_reading(&monitor->counters, MAX(interval, monitor->config->min_interval));

	if (wait == 0) {
		monitor->tick_pending = true;
		if (!scrape_is_near(monitor, kernel_now())) {
			renew_shared_frame(monitor, counters_sweep_busy_cpus);
			time_tick_from_shared_frame(monitor);
			return;
		}
	} else if (wait < interval / 2 && monitor->shared.latest == monitor->recorder.last) {
		/* The tick is just before min_interval has passed: delay it, do not skip it. */
		ticker_delay(&monitor->ticker, wait);
		return;
	} else {
		/* It is too soon for a new shared frame, so the history takes the one there is. */
		record_shared_frame(monitor);
	}
	if (age_of(monitor_latest(monitor)) > interval / 2)
		sweep_by(monitor, counters_sweep_busy_cpus);
}

/* As monitor_tick() would have done at that time, but a note must be swept in any case. */
static void take_first_note(void *context, uint64_t time)
{
	struct monitor *monitor = context;
	const struct shared_frames *shared = &monitor->shared;

	if (!shared->outdated && time < shared->latest->time + monitor->config->min_interval) {
		record_shared_frame(monitor);
		sweep_by(monitor, counters_sweep_noted);
		return;
	}
	monitor->tick_pending = true;
	if (scrape_is_near(monitor, time))
		sweep_by(monitor, counters_sweep_noted);
	else
		renew_shared_frame(monitor, counters_sweep_noted);
}

void monitor_end_last_tick(struct monitor *monitor)
{
	AUTO_RELEASE_NOTES struct notes *held = ticker_catch_up(&monitor->ticker);

	if (!monitor->recorder.last || age_of(monitor->recorder.last) < SHORTEST_LAST_TICK)
		return;
	monitor->tick_pending = true;
	renew_shared_frame(monitor, counters_sweep);
}

static void on_tick(void *monitor)
{
	monitor_tick(monitor);
}

static uint64_t next_deadline(const void *context)
{
	const struct monitor *monitor = context;

	return MIN(recorder_flush_deadline(&monitor->recorder), monitor->counters.repair_at);
}

/* A cgroup that comes or goes shows after the next tick. */
static void on_notices(void *context)
{
	struct monitor *monitor = context;

	ticker_wake_for_next(&monitor->ticker);
}

void monitor_run_as_service(struct monitor *monitor, void (*still_working)(void))
{
	monitor->is_service = true;
	monitor->counters.still_working = still_working;
	monitor->counters.take_notes = on_notices;
	ticker_start(&monitor->ticker, monitor->counters.loop,
		     (struct ticker_owner){ on_tick, take_first_note, next_deadline, monitor });
}

/* The kernel's ticks keep to their times, so they cannot be moved to suit min_interval. */
static struct notes *usable_notes(const struct monitor *monitor)
{
	const struct config *config = monitor->config;

	return config->interval >= 2 * config->min_interval ? monitor->counters.notes : NULL;
}

void pacing_follow_plan(struct monitor *monitor)
{
	uint64_t interval = monitor->config->interval;

	recent_offer(&monitor->recent, monitor_latest(monitor));
	if (monitor->parent)
		return;
	if (monitor->recorder.history.store)
		store_set_size(monitor->recorder.history.store, monitor->config->store_size);
	if (!monitor->shared.latest)
		share_latest_frame(monitor);
	if (!ticker_resume(&monitor->ticker, interval, usable_notes(monitor)))
		return;
	if (interval == 0) {
		monitor->tick_pending = false;
		recorder_clear(&monitor->recorder);
	} else if (!monitor->recorder.last) {
		share_latest_frame(monitor);
		record_shared_frame(monitor);
	}
}

const struct history *monitor_history(struct monitor *monitor)
{
	return recorder_history(&monitor->recorder);
}

void monitor_set_store(struct monitor *monitor, struct store *store)
{
	monitor->recorder.history.store = store;
}

void pacing_stop(struct monitor *monitor)
{
	if (monitor->recorder.last)
		record_shared_frame(monitor);
	recorder_clear(&monitor->recorder);
	recent_clear(&monitor->recent);
	recent_clear(&monitor->shared.recent);
	frame_hold(&monitor->shared.latest, NULL);
	ticker_free(&monitor->ticker);
}
