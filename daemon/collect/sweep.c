/* One reading of all groups. */
#include "daemon/collect/counters.h"
#include "daemon/collect/target/target.h"
#include "daemon/kernel/kernel.h"

/* Low coverage must last this long before a group is split for it. */
#define CROWDED_SPAN (10 * SECOND)

void counters_own_frame(struct counters *counters)
{
	const struct frame *shared = counters->now;

	if (shared && shared->holders == 1)
		return;
	counters->now = frame_copy_for_sweep(shared);
	if (!shared)
		counters->now->started = clock_now(CLOCK_REALTIME);
	frame_hold(&shared, NULL);
}

void counters_note_stopped(struct counters *counters, const struct group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		uint32_t cell = group->counters[i].cell;

		if (cell == NO_CELL)
			continue;

		struct place *place = &counters->ledger.places.items[cell];

		place->fd = -1;
		place->renewed = true;
		place->without_counter_since = group->counted_to;
		counters_cells(counters)[cell].state = CELL_GAP;
	}
}

static void add_time_without_counter(struct counters *counters, uint64_t now)
{
	FOR_EACH(cell, &counters->without_counter) {
		struct place *place = &counters->ledger.places.items[*cell];

		cell_miss(&counters_cells(counters)[*cell], now - place->without_counter_since);
		place->without_counter_since = now;
	}
}

/* Someone may pin counters at any time, and a smaller group may still fit. */
static void note_starvation(struct counters *counters, const struct group *group, uint64_t now)
{
	if (counters->caller_takes_turns)
		return;
	if (!group->splittable || group->dead || group->counters->last.enabled <= CARRY_LIMIT ||
	    counters_cells(counters)[group->counters->cell].state != CELL_GAP)
		return;
	cpuset_add(&counters->starved, group->cpu);
	counters->has_starved = true;
	counters->repair_at = MIN(counters->repair_at, now + counters->repair_delay);
}

/*
 * A virtual machine's counters outrank ours while it runs. A group that does not fit beside them
 * misses just that time, so scaling it up would put the host's work in the guest's place.
 */
static void note_crowding(struct counters *counters, struct group *group)
{
	struct counts from = group->judged, to = group->counters->last;

	if (counters->caller_takes_turns)
		from = group->judged = to;
	if (group->least_coverage == 0 || group->crowded ||
	    to.enabled < from.enabled + CROWDED_SPAN)
		return;
	group->judged = to;

	double coverage = (double)(to.running - from.running) / (double)(to.enabled - from.enabled);

	/* A group that does not run at all is starved, and split by trial. */
	if (coverage >= group->least_coverage ||
	    counters_cells(counters)[group->counters->cell].state == CELL_GAP)
		return;
	group->crowded = true;
	*ARRAY_PUSH(NULL, &counters->crowded) = group->planned;
	counters->repair_at = 0;
}

/* `counts` are the peek's, or NULL. */
static void collect_without_interrupts(struct counters *counters, uint64_t now,
				       const uint64_t *counts)
{
	struct cell *cells = counters_cells(counters);

	FOR_EACH(item, &counters->groups) {
		struct group *group = *item;

		if (group->peeked && counts) {
			group->collected = group_collect_peeked(group, cells, now, counts);
			counts += group->count;
		} else {
			group->collected = cpuset_has(&counters->idle.cpus, group->cpu) &&
					   group_collect_idle(group, cells, now);
		}
	}
}

static bool must_settle(const struct counters *counters, int cpu)
{
	return counters->cgroups && !cpuset_has(&counters->idle.cpus, cpu);
}

static void read_group(struct counters *counters, struct group *group, uint64_t now,
		       const struct batch_result *results)
{
	bool was_dead = group->dead;

	group_collect(group, counters_cells(counters), now, results);
	if (group->dead && !was_dead) {
		counters_note_stopped(counters, group);
		counters->repair_at = 0;
	}
	note_starvation(counters, group, now);
	note_crowding(counters, group);
}

/* Reads the groups from `first` that are on its CPU, and returns the next. */
static size_t sweep_cpu(struct counters *counters, size_t first, size_t *slot, uint64_t now)
{
	struct group **groups = counters->groups.items;
	const struct batch_result *results = NULL;
	int cpu = groups[first]->cpu;
	size_t end = first, members = 0, interrupts = must_settle(counters, cpu);

	for (; end < counters->groups.count && groups[end]->cpu == cpu; end++)
		if (group_is_in_batch(groups[end])) {
			interrupts += !groups[end]->collected;
			members += groups[end]->count;
		}
	/* For one group alone, read() is quicker. */
	if (counters->batch && interrupts > 1)
		results = batch_read(counters->batch, cpu, *slot, members);
	*slot += members;
	if (!results && must_settle(counters, cpu))
		cgroups_settle(counters->cgroups, cpu);

	for (size_t i = first; i < end; i++) {
		bool has_results = results && group_is_in_batch(groups[i]);

		if (!groups[i]->collected)
			read_group(counters, groups[i], now, has_results ? results : NULL);
		if (has_results)
			results += groups[i]->count;
	}
	return end;
}

/* A CPU may have nothing to count but the scheduler's times, and so no group. */
static void sweep_cpus(struct counters *counters, uint64_t now)
{
	struct group **groups = counters->groups.items;
	size_t next = 0, slot = 0;
	uint64_t peeked_at = kernel_now();

	collect_without_interrupts(counters, peeked_at,
				   counters->peek ? peek_read(counters->peek) : NULL);
	if (counters->cgroups)
		FOR_EACH_CPU(cpu, &counters->cgroups->cpus) {
			while (next < counters->groups.count && groups[next]->cpu <= cpu)
				next = sweep_cpu(counters, next, &slot, now);
			if ((next == 0 || groups[next - 1]->cpu != cpu) &&
			    must_settle(counters, cpu))
				cgroups_settle(counters->cgroups, cpu);
		}
	while (next < counters->groups.count)
		next = sweep_cpu(counters, next, &slot, now);
}

/* Time in suspend. CLOCK_MONOTONIC is read last, so that the result is never too high. */
static uint64_t time_asleep(void)
{
	uint64_t boot = clock_now(CLOCK_BOOTTIME), awake = clock_now(CLOCK_MONOTONIC);

	return boot - MIN(awake, boot);
}

static void collect_the_rest(struct counters *counters, uint64_t now, const struct noted_tick *tick)
{
	times_collect(counters, now, tick);
	add_time_without_counter(counters, now);
	if (counters->cgroups)
		cgroups_collect(counters->cgroups, counters->now, now, tick);
	counters->now->sweeps++;
}

static void set_counted_to(struct counters *counters, uint64_t time)
{
	FOR_EACH(group, &counters->groups)
		if (!(*group)->dead)
			(*group)->counted_to = time;
}

static void sweep(struct counters *counters, uint64_t start)
{
	counters_own_frame(counters);
	if (counters->has_starved)
		counters->starved = (struct cpuset){ 0 };
	counters->has_starved = false;
	sweep_cpus(counters, start);
	if (counters->target)
		target_collect(counters, start);
	collect_the_rest(counters, start, NULL);

	uint64_t end = kernel_now();

	set_counted_to(counters, end);
	counters->now->time = start + (end - start) / 2;
	counters->now->slept = MAX(counters->now->slept, time_asleep());
	counters->now->wall_time = clock_now(CLOCK_REALTIME);
	counters->now->sweep_time += end - start;
}

void counters_sweep_noted(struct counters *counters)
{
	struct noted_tick tick;
	uint64_t start = kernel_now();

	if (!notes_first(counters->notes, &tick))
		return;
	counters_own_frame(counters);

	struct frame *frame = counters->now;

	/* A sweep may have ended just after the tick was due. */
	frame->time = MAX(tick.note.time, frame->time + 1);
	collect_without_interrupts(counters, frame->time, tick.counts);
	collect_the_rest(counters, frame->time, &tick);
	set_counted_to(counters, frame->time);
	notes_drop_first(counters->notes);
	frame->slept = MAX(frame->slept, tick.note.slept);
	frame->wall_time =
		clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) + frame->time + frame->slept;
	frame->noted_sweeps++;
	frame->noting_time += notes_take_cost(counters->notes);
	frame->sweep_time += kernel_now() - start;
}

void counters_sweep(struct counters *counters)
{
	sweep(counters, kernel_now());
}

void counters_sweep_busy_cpus(struct counters *counters)
{
	uint64_t start = kernel_now();

	idle_cpus_find(&counters->idle, counters->cgroups);
	sweep(counters, start);
	counters->idle.cpus = (struct cpuset){ 0 };
}
