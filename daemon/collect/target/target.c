/* Opens a target's counters. */
#include "daemon/collect/target/target.h"

#include "daemon/collect/describe.h"
#include "daemon/collect/open.h"
#include "daemon/kernel/helper.h"
#include "daemon/plan/diagnose.h"

void target_set(struct counters *counters, const struct target *wanted, int cgroup_fd)
{
	struct target_counters *target = counters->target;

	if (target) {
		arena_free(&target->arena);
		close_descriptor(&target->cgroup_fd);
	} else {
		target = counters->target = xcalloc(1, sizeof(*target));
	}
	target->target =
		(struct target){ wanted->kind, .from_exec = wanted->from_exec,
				 .takes_turns = wanted->takes_turns, .caller = wanted->caller };
	FOR_EACH(thread, &wanted->threads)
		*ARRAY_PUSH(&target->arena, &target->target.threads) = *thread;
	target->cgroup_fd = cgroup_fd;
}

static void close_counters(struct target_counters *target)
{
	ARRAY(int) slow = { 0 };

	while (target->open.count > 0) {
		const struct target_counter *counter = &target->open.items[--target->open.count];

		if (!counter->slow_to_close) {
			kernel_close(counter->fd);
			continue;
		}
		kernel_disable(counter->fd);
		*ARRAY_PUSH(NULL, &slow) = counter->fd;
	}
	kernel_close_in_background(slow.items, slow.count);
	free(slow.items);
	FOR_EACH(clock, &target->clocks)
		if (clock->fd >= 0)
			kernel_close(clock->fd);
	target->clocks.count = 0;
	attribution_free(TAKE(target->hook));
}

/* `starts` says that it is to count from the beginning, and so from the exec if there is one. */
static int open_in_scope(const struct target_counters *target, struct encoding encoding,
			 struct event_scope scope, int leader, bool starts)
{
	encoding.attr.read_format = SINGLE_READ_FORMAT;
	encoding.attr.precise_ip = 0;
	encoding.attr.disabled = leader < 0;
	encoding.attr.inherit = scope.thread > 0;
	encoding.attr.enable_on_exec = leader < 0 && starts && target->target.from_exec;
	return counter_open_in(&encoding, scope, leader);
}

static struct encoding software_event(enum perf_sw_ids id)
{
	return (struct encoding){ .attr = { .type = PERF_TYPE_SOFTWARE,
					    .size = sizeof(struct perf_event_attr),
					    .config = id } };
}

/* Returns a descriptor, or -1 with the cause noted in the evsel's entry. */
static int open_member(struct counters *counters, size_t group, size_t member,
		       struct event_scope scope, int leader)
{
	const struct plan *plan = counters->plan;
	const index_array *evsels = &plan->groups.items[group].evsels;
	const char *filter = plan->evsels.items[evsels->items[member]].filter;
	struct status *status = &counters->ledger.entries.items[evsels->items[member]].open_status;
	struct encoding encoding = plan_member_encoding(plan, evsels, member);

	if (status->state != STATE_OK)
		return -1;
	encoding.attr.pinned |= leader < 0 && plan->groups.items[group].round.turns > 0;

	int fd = open_in_scope(counters->target, encoding, scope, leader,
			       counters->target->is_on[group]);

	/* A thread that has just ended has nothing more to count. */
	if (fd < 0 && fd != -ESRCH)
		*status = diagnose_open(&counters->ledger.arena, plan->machine, &encoding, fd);
	if (fd >= 0 && filter && kernel_set_filter(fd, filter) < 0) {
		*status = status_bad_filter;
		kernel_close(fd);
		return -1;
	}
	return MAX(fd, -1);
}

static void open_group(struct counters *counters, size_t position, struct event_scope scope,
		       size_t clock)
{
	const struct plan *plan = counters->plan;
	const struct plan_group *group = &plan->groups.items[position];
	struct target_counters *target = counters->target;
	int leader = -1;

	for (size_t i = 0; i < group->evsels.count; i++) {
		const struct evsel *evsel = &plan->evsels.items[group->evsels.items[i]];
		const struct ledger_entry *entry =
			&counters->ledger.entries.items[group->evsels.items[i]];
		int cpu = scope.cpu >= 0 ? scope.cpu : cpuset_next(evsel->cpus, 0);

		/* duration_time passes whether the target runs or not. */
		if (evsel->encoding.pmu == &plan->machine->tool)
			continue;

		int fd = open_member(counters, position, i, scope, leader);

		if (fd < 0)
			continue;
		*ARRAY_PUSH(NULL, &target->open) = (struct target_counter){
			.fd = fd,
			.cell = evsel->group == position
					? ledger_find(&counters->ledger, entry, cpu)
					: NO_CELL,
			.group = position,
			.clock = clock,
			.leads = leader < 0,
			.slow_to_close = evsel->encoding.attr.type == PERF_TYPE_TRACEPOINT,
		};
		/* Software events gain nothing from a group. */
		if (leader < 0 && group->pmu)
			leader = fd;
	}
}

static void open_on_threads(struct counters *counters)
{
	struct target_counters *target = counters->target;

	target->refusal = -ESRCH;
	FOR_EACH(thread, &target->target.threads) {
		struct event_scope scope = { .thread = *thread, .cgroup = -1, .cpu = -1 };
		int clock =
			open_in_scope(target, software_event(PERF_COUNT_SW_DUMMY), scope, -1, true);

		if (clock == -ESRCH)
			continue;
		target->refusal = 0;
		*ARRAY_PUSH(NULL, &target->clocks) = (struct target_clock){ .fd = MAX(clock, -1) };
		for (size_t i = 0; i < counters->plan->groups.count; i++)
			open_group(counters, i, scope, target->clocks.count - 1);
		if (counters->still_working)
			counters->still_working();
	}
}

/* They are in the order of the CPUs' numbers, with a place for those that are not counted on. */
static void open_cpu_clocks(struct counters *counters, struct event_scope scope)
{
	struct target_counters *target = counters->target;

	FOR_EACH_CPU(cpu, &counters->plan->cpus) {
		while (target->clocks.count <= (size_t)cpu)
			*ARRAY_PUSH(NULL, &target->clocks) = (struct target_clock){ .fd = -1 };
		scope.cpu = cpu;

		int fd = open_in_scope(target, software_event(PERF_COUNT_SW_CPU_CLOCK), scope, -1,
				       true);

		target->clocks.items[cpu].fd = MAX(fd, -1);
	}
}

static void open_on_cpus(struct counters *counters)
{
	struct target_counters *target = counters->target;
	struct event_scope scope = { .cgroup = target->cgroup_fd,
				     .cpu = cpuset_next(&counters->plan->cpus, 0) };
	int probe = open_in_scope(target, software_event(PERF_COUNT_SW_DUMMY), scope, -1, false);

	target->refusal = probe == -ENOENT || probe == -EBADF || probe == -EINVAL ? probe : 0;
	if (!target->refusal && target->target.takes_turns)
		open_cpu_clocks(counters, scope);
	for (size_t i = 0; i < counters->plan->groups.count && !target->refusal; i++)
		FOR_EACH_CPU(cpu, counters->plan->groups.items[i].cpus) {
			scope.cpu = cpu;
			open_group(counters, i, scope, (size_t)cpu);
		}
	if (probe >= 0)
		kernel_close(probe);
}

static void enable_counters(const struct target_counters *target)
{
	FOR_EACH(clock, &target->clocks)
		if (clock->fd >= 0)
			kernel_enable(clock->fd);
	FOR_EACH(counter, &target->open)
		if (counter->leads && target->is_on[counter->group])
			kernel_enable(counter->fd);
}

void target_reconcile(struct counters *counters, const struct plan *plan)
{
	struct target_counters *target = counters->target;
	const struct plan *before = counters->plan;

	if (before)
		counters_sweep(counters);
	close_counters(target);
	counters_own_frame(counters);

	struct frame_table *table = &counters->now->tables[TABLE_CPUS];

	free(ledger_update(&counters->ledger, table, plan, before, (struct replan_time){ 0 }));
	counters->plan = plan;
	counters->repair_at = UINT64_MAX;
	free(target->rises);
	target->rises = xcalloc(2 * table->cell_count, sizeof(*target->rises));
	target->carried = target->rises + table->cell_count;
	target->paused = plan->paused;
	rotation_reset(counters);
	helper_act_for(target->target.caller);
	if (target->target.kind == TARGET_TASKS)
		open_on_threads(counters);
	else
		open_on_cpus(counters);
	helper_act_for(-1);
	target_times_start(counters);
	counters->open_count = target->open.count + target->clocks.count;
	schema_hold(&table->schema, describe_cpus(plan, &counters->ledger, table->schema, false,
						  (struct replan_time){ 0 }));
	cgroups_describe(NULL, counters->now);
	if (!target->target.from_exec)
		enable_counters(target);
	rotation_start(counters);
	target->collected_at = kernel_now();
	counters_sweep(counters);
}

int target_check(const struct counters *counters, struct error *error)
{
	const struct target_counters *target = counters->target;

	if (!target || target->refusal == 0)
		return 0;
	if (target->target.kind == TARGET_TASKS)
		return fail_with(error, -ESRCH, "the process has ended, or never existed");
	return fail_with(error, -ESRCH,
			 "the kernel counts nothing for this cgroup (%s): it is gone, or the "
			 "perf_event controller is not on cgroup2",
			 strerror(-target->refusal));
}

void target_free(struct target_counters *target)
{
	if (!target)
		return;
	close_counters(target);
	if (target->timer)
		event_free(target->timer);
	close_descriptor(&target->cgroup_fd);
	arena_free(&target->arena);
	free(target->open.items);
	free(target->clocks.items);
	free(target->rises);
	free(target->is_on);
	free(target);
}
