/*
 * Which groups are on a PMU at each moment, as kernel/events/core.c decides it. Time passes turn by
 * turn, until the schedule is seen to repeat; the repeats are then added up at once.
 */
#include "tests/sim/model.h"

void context_append(struct context *context, struct perf_event *leader)
{
	struct perf_event **link = &context->groups;

	while (*link)
		link = &(*link)->next_group;
	*link = leader;
	leader->next_group = NULL;
	leader->context = context;
}

void context_remove(struct context *context, struct perf_event *leader)
{
	struct perf_event **link = &context->groups;

	while (*link != leader)
		link = &(*link)->next_group;
	*link = leader->next_group;
}

static bool is_in_class(const struct perf_event *leader, enum owner owner, bool pinned)
{
	return leader->owner == owner && leader->attr.pinned == pinned && !leader->dead;
}

/* As perf_cgroup_match(). */
static bool matches_cgroup(const struct context *context, const struct perf_event *leader)
{
	return !leader->cgroup || cgroup_is_within(context->cgroup, leader->cgroup);
}

static void sched_out(struct context *context, enum owner owner, bool pinned)
{
	FOR_EACH_GROUP(leader, context)
		if (leader->state == EVENT_ACTIVE && is_in_class(leader, owner, pinned))
			leader->state = EVENT_INACTIVE;
	if (!pinned)
		context->rotate_necessary[owner] = false;
}

/* As group_can_go_on(). */
static bool exclusion_forbids(const struct context *context, const struct perf_event *candidate)
{
	FOR_EACH_GROUP(leader, context) {
		if (leader->state != EVENT_ACTIVE)
			continue;
		if (leader->attr.exclusive)
			return true;
		if (candidate->attr.exclusive &&
		    is_in_class(leader, candidate->owner, candidate->attr.pinned))
			return true;
	}
	return false;
}

/* As merge_sched_in(): after the first group that does not fit, no other is tried. */
static void sched_in(struct context *context, enum owner owner, bool pinned)
{
	struct assignment assignment;
	bool competing = has_counters(context->pmu), can_add = true;

	assignment_init(&assignment, context);
	FOR_EACH_GROUP(leader, context)
		if (competing && leader->state == EVENT_ACTIVE)
			assignment_add_group(&assignment, leader);
	FOR_EACH_GROUP(leader, context) {
		if (leader->state != EVENT_INACTIVE || !is_in_class(leader, owner, pinned))
			continue;
		if (!matches_cgroup(context, leader))
			continue;
		if (competing && can_add)
			can_add = !exclusion_forbids(context, leader) &&
				  assignment_add_group(&assignment, leader);
		if (can_add)
			leader->state = EVENT_ACTIVE;
		else if (pinned)
			leader->state = EVENT_ERROR;
		else
			context->rotate_necessary[owner] = true;
	}
}

/* As ctx_resched(): whoever ranks no higher makes way, and all come back in order of rank. */
void context_reschedule(struct context *context, enum owner owner, bool pinned)
{
	const struct {
		enum owner owner;
		bool pinned;
	} ranks[] = {
		{ OWNER_CPU, true },
		{ context->current, true },
		{ OWNER_CPU, false },
		{ context->current, false },
	};
	size_t first = 0;

	while (first < LENGTH(ranks) &&
	       (ranks[first].owner != owner || ranks[first].pinned != pinned))
		first++;
	for (size_t i = first; i < LENGTH(ranks); i++)
		sched_out(context, ranks[i].owner, ranks[i].pinned);
	for (size_t i = first; i < LENGTH(ranks); i++)
		sched_in(context, ranks[i].owner, ranks[i].pinned);
}

/* As ctx_event_to_rotate(): the first that runs, or failing that the first of all. */
static void move_first_to_back(struct context *context, enum owner owner)
{
	struct perf_event *first = NULL;

	FOR_EACH_GROUP(leader, context) {
		if (!is_in_class(leader, owner, false))
			continue;
		if (!first || leader->state == EVENT_ACTIVE)
			first = leader;
		if (leader->state == EVENT_ACTIVE)
			break;
	}
	if (first) {
		context_remove(context, first);
		context_append(context, first);
	}
}

static bool is_rotating(const struct context *context)
{
	return context->rotate_necessary[OWNER_CPU] || context->rotate_necessary[context->current];
}

/* As perf_rotate_context(). The CPU and the task each rotate their own: they never swap ranks. */
static void rotate(struct context *context)
{
	bool rotate_cpu = context->rotate_necessary[OWNER_CPU];

	if (context->rotate_necessary[context->current])
		move_first_to_back(context, context->current);
	if (rotate_cpu)
		move_first_to_back(context, OWNER_CPU);
	context_reschedule(context, rotate_cpu ? OWNER_CPU : context->current, false);
}

/* As perf_event_context_sched_in(). What the last task frees stays empty until a rotation. */
static void switch_task(struct context *context, enum owner next)
{
	bool has_pinned = false;

	sched_out(context, context->current, true);
	sched_out(context, context->current, false);
	context->current = next;
	FOR_EACH_GROUP(leader, context)
		has_pinned |= is_in_class(leader, next, true);
	context_reschedule(context, next, has_pinned);
}

static bool alternates(struct duty duty)
{
	return duty.on > 0 && duty.on < duty.period;
}

static uint64_t next_edge(struct duty duty, uint64_t time)
{
	uint64_t phase = time % duty.period;

	return time - phase + (phase < duty.on ? duty.on : duty.period);
}

static uint64_t time_on_until(struct duty duty, uint64_t time)
{
	if (!alternates(duty))
		return time;
	return time / duty.period * duty.on + MIN(time % duty.period, duty.on);
}

static void run_until(struct context *context, uint64_t end)
{
	uint64_t elapsed = end - context->time;
	uint64_t busy =
		time_on_until(context->burst, end) - time_on_until(context->burst, context->time);

	context->time = end;
	FOR_EACH_GROUP(leader, context) {
		if (leader->state <= EVENT_OFF)
			continue;
		/* A task's clock stands while another runs. */
		if (leader->owner != OWNER_CPU && leader->owner != context->current)
			continue;
		/* So does a cgroup's. */
		if (!matches_cgroup(context, leader))
			continue;
		leader->uncounted.enabled += elapsed;
		if (leader->dead || (leader->state != EVENT_ACTIVE && leader->forced_share < 0))
			continue;
		leader->uncounted.running += elapsed;
		if (context->current == OWNER_VCPU)
			leader->uncounted.busy_in_guest += busy;
		else
			leader->uncounted.busy_in_host += busy;
	}
}

static uint64_t least_common_multiple(uint64_t a, uint64_t b)
{
	uint64_t divisor = a;

	for (uint64_t rest = b; rest > 0;) {
		uint64_t next = divisor % rest;

		divisor = rest;
		rest = next;
	}
	return a / divisor * b;
}

static uint64_t hash_schedule(const struct context *context)
{
	uint64_t hash = 0;

	for (int owner = 0; owner < OWNERS; owner++)
		hash = 2 * hash + context->rotate_necessary[owner];
	FOR_EACH_GROUP(leader, context) {
		hash = (hash + (uintptr_t)leader + leader->state) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	return hash;
}

/* An earlier state of the schedule, for Brent's way of finding a cycle. */
struct checkpoint {
	uint64_t time;
	uint64_t hash;
	uint64_t looks;
};

/* Call it only at moments when the timer, the bursts and the vCPU all start a period. */
static void skip_repeats(struct context *context, struct checkpoint *checkpoint, uint64_t end)
{
	uint64_t hash = hash_schedule(context);

	if (checkpoint->looks > 0 && hash == checkpoint->hash) {
		uint64_t period = context->time - checkpoint->time;
		uint64_t repeats = (end - context->time) / period;

		FOR_EACH_GROUP(leader, context) {
			struct times *now = &leader->uncounted, *then = &leader->at_checkpoint;

			now->enabled += repeats * (now->enabled - then->enabled);
			now->running += repeats * (now->running - then->running);
			now->busy_in_host += repeats * (now->busy_in_host - then->busy_in_host);
			now->busy_in_guest += repeats * (now->busy_in_guest - then->busy_in_guest);
		}
		context->time += repeats * period;
		checkpoint->looks = 0;
	} else if (__builtin_popcountll(++checkpoint->looks) == 1) {
		checkpoint->time = context->time;
		checkpoint->hash = hash;
		FOR_EACH_GROUP(leader, context)
			leader->at_checkpoint = leader->uncounted;
	}
}

static void follow_guest(struct context *context)
{
	struct duty guest = context->guest;
	enum owner owner = context->time % guest.period < guest.on ? OWNER_VCPU : OWNER_TASK;

	if (owner != context->current)
		switch_task(context, owner);
}

static bool has_cgroup_events(const struct context *context)
{
	FOR_EACH_GROUP(leader, context)
		if (leader->cgroup)
			return true;
	return false;
}

/* As perf_cgroup_switch(), which schedules all groups anew. Returns the next switch's time. */
static uint64_t follow_cgroup(struct context *context)
{
	uint64_t until, running = cgroup_scheduled_at(context->cpu, context->time, &until);

	if (running != context->cgroup) {
		context->cgroup = running;
		context_reschedule(context, OWNER_CPU, true);
	}
	return until;
}

void context_advance_to(struct context *context, uint64_t end)
{
	uint64_t start = context->time;
	uint64_t interval = scenario.mux_interval ?: context->pmu->mux_interval ?: SECOND;
	uint64_t common_period = interval;
	struct checkpoint checkpoint = { 0 };
	bool follows_cgroups = has_cgroup_events(context);

	if (alternates(context->guest))
		common_period = least_common_multiple(common_period, context->guest.period);
	if (alternates(context->burst))
		common_period = least_common_multiple(common_period, context->burst.period);
	follow_guest(context);
	while (context->time < end) {
		uint64_t next = end;

		if (follows_cgroups) {
			uint64_t next_switch = follow_cgroup(context);

			next = MIN(next, next_switch);
		}
		/* hrtimer_forward_now() keeps the timer on multiples of its interval. */
		if (is_rotating(context))
			next = MIN(next, (context->time / interval + 1) * interval);
		if (alternates(context->guest))
			next = MIN(next, next_edge(context->guest, context->time));
		run_until(context, next);
		if (next % interval == 0 && is_rotating(context))
			rotate(context);
		follow_guest(context);
		if (next % common_period == 0 && !follows_cgroups)
			skip_repeats(context, &checkpoint, end);
	}
	FOR_EACH_GROUP(leader, context)
		count_group(leader, start);
}

void context_advance(struct context *context)
{
	uint64_t now = sim_now();

	cgroups_switch_until(context->cpu, now);
	context_advance_to(context, now);
}
