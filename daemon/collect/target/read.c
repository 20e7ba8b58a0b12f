/* One reading of a target's counters. */
#include "daemon/collect/open.h"
#include "daemon/collect/target/target.h"
#include "daemon/kernel/kernel.h"

static uint64_t increase(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}

/*
 * A cgroup's clock is the count of cpu-clock, not a time enabled. On Linux 6.1, the time enabled
 * of a cgroup that keeps its CPU loses each rest in which it had no hardware event.
 */
static void read_clocks(struct target_counters *target)
{
	FOR_EACH(clock, &target->clocks) {
		struct single_reading reading = { 0 };

		if (clock->fd >= 0)
			kernel_read(clock->fd, &reading, sizeof(reading));
		clock->rise = increase(target->target.kind == TARGET_TASKS ? reading.enabled
									   : reading.value,
				       clock->last);
		clock->last += clock->rise;
	}
}

static struct counts read_counter(const struct target_counters *target,
				  struct target_counter *counter)
{
	struct counts last = counter->last;
	struct single_reading reading;
	ssize_t size = kernel_read(counter->fd, &reading, sizeof(reading));

	/* A pinned group that found no counter reads as empty until it is enabled again. */
	if (size == 0 && counter->leads && target->is_on[counter->group])
		kernel_enable(counter->fd);
	if (size > 0)
		counter->last = (struct counts){ MAX(reading.value, last.value), reading.enabled,
						 reading.running };
	return (struct counts){ counter->last.value - last.value,
				increase(counter->last.enabled, last.enabled),
				increase(counter->last.running, last.running) };
}

/*
 * Time enabled stands still between turns, in a pause, and in a child whose pinned group failed.
 * The target's clock then takes its place. A small difference is only that of two reads.
 */
static uint64_t time_to_count(const struct counters *counters, const struct target_counter *counter,
			      uint64_t enabled)
{
	const struct target_counters *target = counters->target;

	if (counter->clock >= target->clocks.count ||
	    !counters->plan->groups.items[counter->group].pmu)
		return enabled;

	uint64_t ran = target->clocks.items[counter->clock].rise;

	return enabled < ran - ran / 128 ? ran : enabled;
}

static size_t cell_of_task(const struct counters *counters, size_t evsel)
{
	return ledger_find(&counters->ledger, &counters->ledger.entries.items[evsel],
			   cpuset_next(counters->plan->evsels.items[evsel].cpus, 0));
}

/* On hybrid CPUs a task's counter is enabled on every core type, and can run only on its own. */
static void share_time_among_core_types(struct counters *counters, const struct plan_event *event)
{
	struct counts *rises = counters->target->rises;
	uint64_t enabled = 0, running = 0;

	if (!event->hybrid || event->evsels.count < counters->plan->machine->core_pmu_count)
		return;
	FOR_EACH(evsel, &event->evsels) {
		if (counters->plan->evsels.items[*evsel].status.state != STATE_OK)
			return;
		enabled = MAX(enabled, rises[cell_of_task(counters, *evsel)].enabled);
		running += rises[cell_of_task(counters, *evsel)].running;
	}
	FOR_EACH(evsel, &event->evsels) {
		struct counts *rise = &rises[cell_of_task(counters, *evsel)];

		if (running >= enabled - enabled / 128)
			rise->enabled = running > 0 ? rise->running : rise->enabled;
		else if (running > 0)
			rise->enabled = (uint64_t)((uint128)enabled * rise->running / running);
	}
}

static void add_to_cells(struct counters *counters, size_t position, uint64_t elapsed,
			 const uint64_t *times)
{
	const struct evsel *evsel = &counters->plan->evsels.items[position];
	const struct ledger_entry *entry = &counters->ledger.entries.items[position];
	struct target_counters *target = counters->target;
	bool counted = evsel->status.state == STATE_OK && entry->open_status.state == STATE_OK &&
		       target->refusal == 0 && (times || !evsel_is_time(evsel));
	bool has_one_cell = target->target.kind == TARGET_TASKS || evsel_is_time(evsel);

	for (size_t i = entry->first; i < entry->first + entry->count; i++) {
		struct cell *cell = &counters_cells(counters)[i];

		if (evsel->encoding.pmu == &counters->plan->machine->tool)
			target->rises[i] = (struct counts){ elapsed, elapsed, elapsed };
		if (times && evsel_is_time(evsel))
			target->rises[i] = (struct counts){ times[evsel->encoding.attr.config],
							    elapsed, elapsed };
		if (!counters->ledger.places.items[i].wanted ||
		    (has_one_cell && i != cell_of_task(counters, position)))
			cell->state = CELL_IDLE;
		else if (counted)
			cell_add(cell, &target->carried[i], target->rises[i], evsel->weight);
		else
			cell_miss(cell, elapsed);
		target->rises[i] = (struct counts){ 0 };
	}
}

void target_collect(struct counters *counters, uint64_t now)
{
	struct target_counters *target = counters->target;
	uint64_t times[TIME_COUNT];
	bool has_times = target_times_take(counters, times);

	read_clocks(target);
	FOR_EACH(counter, &target->open) {
		struct counts rise = read_counter(target, counter);

		if (counter->cell == NO_CELL)
			continue;
		target->rises[counter->cell].value += rise.value;
		target->rises[counter->cell].enabled +=
			time_to_count(counters, counter, rise.enabled);
		target->rises[counter->cell].running += rise.running;
	}
	if (target->target.kind == TARGET_TASKS)
		FOR_EACH(event, &counters->plan->events)
			share_time_among_core_types(counters, event);
	for (size_t i = 0; i < counters->plan->evsels.count; i++)
		add_to_cells(counters, i, increase(now, target->collected_at),
			     has_times ? times : NULL);
	target->collected_at = now;
}
