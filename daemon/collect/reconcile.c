/*
 * Goes from one plan to the next. Groups that both have stay open. New ones are opened before old
 * ones stop, so that an event whose group is rebuilt goes uncounted for microseconds only.
 */
#include "daemon/collect/change.h"
#include "daemon/collect/describe.h"
#include "daemon/kernel/kernel.h"

#define FIRST_REPAIR_DELAY SECOND
#define LONGEST_REPAIR_DELAY MINUTE

static int compare_groups(const void *a, const void *b)
{
	const struct group *left = *(struct group *const *)a, *right = *(struct group *const *)b;

	return COMPARE(left->cpu, right->cpu) ?: COMPARE(left->planned, right->planned);
}

/* Returns whether any has moved. */
static bool sort_groups(group_array *groups)
{
	for (size_t i = 1; i < groups->count; i++)
		if (compare_groups(&groups->items[i - 1], &groups->items[i]) > 0) {
			ARRAY_SORT(groups, compare_groups);
			return true;
		}
	return false;
}

/* For each group of the old plan, its position in the new one or NOT_FOUND. */
static size_t *match_groups(const struct plan *old, const struct plan *plan)
{
	size_t count = old ? old->groups.count : 0, *matches = xcalloc(count, sizeof(*matches));
	AUTO_ARENA struct arena scratch = { 0 };
	struct lookup positions = { 0 };

	for (size_t i = 0; i < plan->groups.count; i++)
		lookup_set(&positions, &scratch, plan->groups.items[i].key, i);
	for (size_t i = 0; i < count; i++)
		matches[i] = lookup_get(&positions, old->groups.items[i].key);
	return matches;
}

static bool stays_open(const struct plan_change *change, const struct group *group)
{
	if (group->dead || group->nearly_full || group->planned == NOT_FOUND)
		return false;
	if (group->turn != change->plan->groups.items[group->planned].turn)
		return false;
	if (change->cpus_moved && group_may_be_detached(group, counters_cells(change->counters)))
		return false;
	return cpuset_has(change->plan->groups.items[group->planned].cpus, group->cpu);
}

static void find_groups_to_close(struct plan_change *change, const uint32_t *moved_to)
{
	struct counters *counters = change->counters;
	AUTO_FREE size_t *matches = match_groups(counters->plan, change->plan);
	size_t kept = 0;

	change->cpus_moved = counters->cpus_moved;
	FOR_EACH(group, &counters->groups)
		change->cpus_moved |= (*group)->dead;
	FOR_EACH(item, &counters->groups) {
		struct group *group = *item;
		struct counter *first = group->counters, *end = first + group->count;

		group->planned = matches[group->planned];
		for (struct counter *counter = first; counter < end; counter++)
			if (counter->cell != NO_CELL)
				counter->cell = moved_to[counter->cell];
		if (!stays_open(change, group)) {
			*ARRAY_PUSH(NULL, &change->to_close) = group;
			continue;
		}
		counters->groups.items[kept++] = group;
		if (change->plan->groups.items[group->planned].kind == GROUP_SPACER)
			cpuset_add(&change->has_spacer, group->cpu);
		for (struct counter *counter = first; counter < end; counter++)
			if (counter->cell != NO_CELL)
				change->has_counter[counter->cell] = true;
	}
	counters->groups.count = kept;
}

static void start_group(struct counters *counters, struct group *group)
{
	group->enabled = true;
	group->dead = kernel_enable(group->counters->fd) < 0;
	group->started = group->timed_at = group->read_at = group->counted_to = kernel_now();
	*ARRAY_PUSH(NULL, &counters->groups) = group;
	if (group->dead) {
		counters->repair_at = 0;
		return;
	}
	for (size_t i = 0; i < group->count; i++) {
		uint32_t position = group->counters[i].cell;

		if (position == NO_CELL)
			continue;

		struct place *place = &counters->ledger.places.items[position];
		struct cell *cell = &counters_cells(counters)[position];

		/* The time without a counter is a gap, unless this is the first counter. */
		if (cell->expected > 0 && group->counted_to > place->without_counter_since)
			cell->expected += group->counted_to - place->without_counter_since;
		/* If it has ever run, a wait for a counter is multiplexing and no gap. */
		cell->state = cell->measured > 0 ? CELL_COUNTING : CELL_GAP;
		place->fd = group->counters[i].fd;
		place->takes_turns = group->turn != TURN_ALWAYS;
		place->renewed = true;
	}
}

static void stop_group(struct counters *counters, struct group *group)
{
	if (group->retired)
		return;

	bool was_dead = group->dead;

	group_retire(group, counters_cells(counters));
	if (!was_dead)
		counters_note_stopped(counters, group);
}

static void stop_old_and_start_new_groups(struct plan_change *change)
{
	struct counters *counters = change->counters;
	size_t stopped = 0;

	sort_groups(&change->to_start);
	/* A shared PMU's event may have moved to the very CPU that is about to open it again. */
	FOR_EACH(group, &change->to_close) {
		uint32_t cell = (*group)->counters->cell;

		if (cell != NO_CELL && !counters->ledger.places.items[cell].wanted &&
		    !cpuset_has(&change->plan->cpus, (*group)->cpu))
			stop_group(counters, *group);
	}
	FOR_EACH(group, &change->to_start) {
		while (stopped < change->to_close.count &&
		       change->to_close.items[stopped]->cpu <= (*group)->cpu)
			stop_group(counters, change->to_close.items[stopped++]);
		start_group(counters, *group);
	}
	while (stopped < change->to_close.count)
		stop_group(counters, change->to_close.items[stopped++]);
	change->to_start.count = 0;
}

/*
 * A member whose leader closes goes on counting by itself while a BPF map still refers to it. So
 * each is disabled first, which takes no interrupt once its leader is disabled.
 */
static void close_groups(group_array *groups)
{
	ARRAY(int) slow = { 0 };

	FOR_EACH(group, groups) {
		for (size_t i = (*group)->count; i-- > 0;) {
			const struct counter *counter = &(*group)->counters[i];

			kernel_disable(counter->fd);
			if (counter->slow_to_close)
				*ARRAY_PUSH(NULL, &slow) = counter->fd;
			else
				kernel_close(counter->fd);
		}
		free(*group);
	}
	kernel_close_in_background(slow.items, slow.count);
	free(slow.items);
	free(groups->items);
	*groups = (group_array){ 0 };
}

/* Nine tenths of what a packed group gets when the kernel rotates it among our own alone. */
static double least_coverage(const struct plan *plan, const struct plan_group *group)
{
	size_t rivals = 0;

	if (group->kind != GROUP_PACKED || group->turn != TURN_ALWAYS ||
	    group->pmu->kind != PMU_CORE)
		return 0;
	FOR_EACH(sharing, &plan->sharing)
		if (sharing->probe.pmu == group->pmu && sharing->mode != SHARING_KERNEL_ROTATES)
			return 0.9;
	FOR_EACH(other, &plan->groups)
		rivals += other->pmu == group->pmu;
	return 0.9 / (double)rivals;
}

/* Brings each cell's state and each group's limits in line with the plan. */
static void update_cells_and_groups(struct counters *counters)
{
	const struct ledger *ledger = &counters->ledger;

	counters->without_counter.count = counters->open_count = 0;
	for (size_t i = 0; i < ledger->places.count; i++)
		if (!ledger->places.items[i].wanted)
			counters_cells(counters)[i].state = CELL_IDLE;
		else if (ledger->places.items[i].fd < 0 && !ledger->places.items[i].is_time)
			*ARRAY_PUSH(NULL, &counters->without_counter) = i;
	FOR_EACH(group, &counters->groups) {
		const struct plan_group *planned = &counters->plan->groups.items[(*group)->planned];

		(*group)->splittable = planned->kind != GROUP_STRONG && planned->pmu &&
				       (*group)->count > 1 && (*group)->batched &&
				       (*group)->counters->cell != NO_CELL;
		if ((*group)->splittable && !(*group)->crowded)
			(*group)->least_coverage = least_coverage(counters->plan, planned);
		counters->open_count += (*group)->count;
	}
}

typedef ARRAY(int) descriptor_array;

static void add_descriptors(descriptor_array *fds, const struct group *group)
{
	for (size_t i = 0; i < group->count; i++)
		*ARRAY_PUSH(NULL, fds) = group->counters[i].fd;
}

/* A caller's own events are read too few times to earn the milliseconds that loading takes. */
static void make_peek(struct counters *counters)
{
	const struct config *config = counters->plan->config;
	descriptor_array fds = { 0 };

	FOR_EACH(group, &counters->groups)
		if ((*group)->in_memory && config->bpf_sweep && !config->base)
			add_descriptors(&fds, *group);
	peek_set(&counters->peek, fds.items, fds.count);
	FOR_EACH(group, &counters->groups)
		(*group)->peeked = (*group)->in_memory && counters->peek;
	free(fds.items);
}

/* Where BPF is not allowed there is no batch, and each group is read by itself. */
static void make_batch(struct counters *counters)
{
	descriptor_array fds = { 0 };
	int settle_program = cgroups_settle_program(counters->cgroups);
	bool saves_interrupts = false;
	int previous_cpu = -1;

	batch_free(TAKE(counters->batch));
	FOR_EACH(group, &counters->groups) {
		if (!group_is_in_batch(*group))
			continue;
		saves_interrupts |= (*group)->cpu == previous_cpu || settle_program >= 0;
		previous_cpu = (*group)->cpu;
		add_descriptors(&fds, *group);
	}
	if (saves_interrupts && counters->plan->config->bpf_sweep)
		batch_new(fds.items, fds.count, settle_program, &counters->batch);
	free(fds.items);
}

/* Only its own CPU can read any other counter, and an idle one would have to be woken for it. */
static bool may_peek_at_all_groups(const struct counters *counters)
{
	FOR_EACH(group, &counters->groups)
		if (!(*group)->in_memory)
			return false;
	return counters->plan->config->bpf_sweep;
}

static struct cgroups_host host_of(const struct counters *counters)
{
	bool wants_notes = may_peek_at_all_groups(counters) && counters->plan->config->interval > 0;

	return (struct cgroups_host){ counters->loop, wants_notes ? counters->take_notes : NULL,
				      counters->context };
}

static bool can_be_noted(const struct counters *counters)
{
	return may_peek_at_all_groups(counters) && !counters->times.from_proc &&
	       (counters->peek || counters->groups.count == 0);
}

static void offer_notes(struct counters *counters)
{
	struct notes *notes = cgroups_notes(counters->cgroups);
	descriptor_array fds = { 0 };

	counters->notes = NULL;
	if (!notes)
		return;
	if (!can_be_noted(counters)) {
		notes_set_counters(notes, NULL, 0);
		return;
	}
	FOR_EACH(group, &counters->groups)
		add_descriptors(&fds, *group);
	if (notes_set_counters(notes, fds.items, fds.count))
		counters->notes = notes;
	free(fds.items);
}

static void schedule_repair(struct counters *counters, bool needed)
{
	if (!needed) {
		counters->repair_delay = 0;
		return;
	}
	counters->repair_delay =
		MIN(MAX(2 * counters->repair_delay, FIRST_REPAIR_DELAY), LONGEST_REPAIR_DELAY);
	counters->repair_at = MIN(counters->repair_at, kernel_now() + counters->repair_delay);
}

/* Returns whether the slots of the peek and the batch, which follow the groups' order, moved. */
static bool replace_groups(struct plan_change *change)
{
	struct counters *counters = change->counters;

	change_open_missing(change);

	bool closes_any = change->to_close.count > 0, starts_any = change->to_start.count > 0;

	stop_old_and_start_new_groups(change);
	if (closes_any)
		batch_free(TAKE(counters->batch));
	close_groups(&change->to_close);
	/* Descriptors and breakpoints that the old groups held are free now. */
	if (change->may_retry && closes_any) {
		change_open_missing(change);
		stop_old_and_start_new_groups(change);
	}
	close_groups(&change->unneeded);
	free(change->to_start.items);
	return sort_groups(&counters->groups) || closes_any || starts_any;
}

void counters_reconcile(struct counters *counters, const struct plan *plan, bool reloaded)
{
	struct plan_change change = { .counters = counters, .plan = plan };
	int settle_program = cgroups_settle_program(counters->cgroups);
	/* A reload can replace the cgroups' program by one with the same descriptor. */
	bool batch_is_stale = !counters->plan || (reloaded && settle_program >= 0) ||
			      counters->plan->config->bpf_sweep != plan->config->bpf_sweep;
	struct replan_time time = { 0 };

	if (counters->plan)
		time = (struct replan_time){ kernel_now(), clock_now(CLOCK_REALTIME) };
	counters_own_frame(counters);
	/* A reload may replace the hook, and with it the times since the last sweep. */
	if (reloaded && counters->times.from_hook)
		counters_sweep(counters);
	counters->repair_at = UINT64_MAX;

	struct frame_table *cpus = &counters->now->tables[TABLE_CPUS];
	AUTO_FREE uint32_t *moved_to = ledger_update(&counters->ledger, cpus, plan,
						     reloaded ? NULL : counters->plan, time);
	AUTO_FREE bool *has_counter = change.has_counter =
		xcalloc(counters->ledger.places.count, sizeof(bool));

	find_groups_to_close(&change, moved_to);
	counters->plan = plan;
	counters->cpus_moved = counters->pmu_changed = false;
	counters->crowded.count = 0;
	batch_is_stale |= replace_groups(&change);
	cgroups_reconcile(&counters->cgroups, host_of(counters), plan, &counters->ledger, time);
	times_start(counters);
	update_cells_and_groups(counters);
	schema_hold(&cpus->schema,
		    describe_cpus(plan, &counters->ledger, cpus->schema, reloaded, time));
	cgroups_describe(counters->cgroups, counters->now);
	if (batch_is_stale)
		make_peek(counters);
	if (batch_is_stale || cgroups_settle_program(counters->cgroups) != settle_program)
		make_batch(counters);
	offer_notes(counters);
	turns_start(counters);
	polling_start(counters);

	bool lost_evsels = counters->ledger.entries.count > plan->evsels.count;

	schedule_repair(counters, change.may_retry || plan->may_improve || counters->has_starved ||
					  lost_evsels);
	counters_sweep(counters);
}

void counters_advise(const struct counters *counters, struct plan_input *input)
{
	input->starved = &counters->starved;
	input->crowded = &counters->crowded;
	FOR_EACH(group, &counters->groups)
		if ((*group)->dead)
			cpuset_add(&input->detached, (*group)->cpu);
	input->pmu_changed = counters->pmu_changed || counters->has_starved;
}

void counters_close(struct counters *counters)
{
	turns_stop(&counters->turns);
	polling_stop(&counters->polling);
	free(counters->crowded.items);
	batch_free(counters->batch);
	peek_free(counters->peek);
	idle_cpus_free(&counters->idle);
	times_stop(&counters->times);
	cgroups_free(counters->cgroups);
	FOR_EACH(group, &counters->groups)
		kernel_disable((*group)->counters->fd);
	close_groups(&counters->groups);
	frame_hold(&(const struct frame *){ counters->now }, NULL);
	frames_trim();
	ledger_free(&counters->ledger);
	free(counters->without_counter.items);
}
