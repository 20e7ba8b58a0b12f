/* Opening, enabling and closing events, and what hotplug does to them: kernel/events/core.c. */
#include <errno.h>

#include "tests/sim/model.h"

/* A prime number of milliseconds, so that a vCPU does not keep step with the rotation. */
#define GUEST_PERIOD (23 * MILLISECOND)

struct kernel_status kernel_status;
static struct context *contexts[CPU_LIMIT];

#define FOR_EACH_CONTEXT(context)                 \
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++) \
		for (struct context *context = contexts[cpu]; context; context = context->next)

static struct duty duty_of(const struct rule *rule, uint64_t period)
{
	return (struct duty){ period, rule ? (uint64_t)(rule->share * (double)period) : 0 };
}

/* Returns whether there is now more or less room on the PMU. */
static bool configure_context(struct context *context)
{
	const struct context before = *context;
	const struct rule *burst = scenario_rule(RULE_BURST, NULL, context->cpu);
	int cpu = context->cpu;

	context->general_counters = general_counters();
	context->burst = context->guest = duty_of(NULL, GUEST_PERIOD);
	/* What a shared PMU counts does not depend on the CPU that reads it. */
	if (!context->pmu->shared) {
		context->burst = duty_of(burst, burst ? (uint64_t)(burst->value * MILLISECOND) : 0);
		context->guest = duty_of(scenario_rule(RULE_GUEST, NULL, cpu), GUEST_PERIOD);
	}
	context->guest_load = (double)scenario_value(RULE_GUEST_LOAD, NULL, cpu, 1);
	if (is_core(context->pmu)) {
		context->watchdog = scenario.watchdog;
		context->stolen = (unsigned)scenario_value(RULE_STOLEN, NULL, cpu, 0);
		context->mediated_share = (double)scenario_value(RULE_MEDIATED_VM, NULL, cpu, 0);
	}
	return context->general_counters != before.general_counters ||
	       context->watchdog != before.watchdog || context->stolen != before.stolen;
}

static struct context *advanced_context(const struct sim_pmu *pmu, int cpu)
{
	struct context *context = contexts[cpu];

	while (context && context->pmu != pmu)
		context = context->next;
	if (!context) {
		context = xmalloc(sizeof(*context));
		*context = (struct context){ pmu, cpu, contexts[cpu], .current = OWNER_TASK,
					     .time = sim_now() };
		contexts[cpu] = context;
		configure_context(context);
	}
	context_advance(context);
	return context;
}

static void configure_member(struct perf_event *member)
{
	double *share = &member->leader->forced_share;

	member->usable_counters = usable_counters(member);
	count_configure(member);
	*share = (double)scenario_value(RULE_SHARE, &member->attr, member->cpu, *share);
}

static void make_leader(struct perf_event *event, struct context *context)
{
	event->leader = event;
	event->next_member = NULL;
	event->forced_share = -1;
	configure_member(event);
	context_append(context, event);
}

static void reschedule_for(const struct perf_event *leader)
{
	context_reschedule(leader->context, leader->owner, leader->attr.pinned);
}

/* As is_include_guest_event(). */
static bool includes_guests(const struct perf_event *event)
{
	return event->pmu->driver == DRIVER_X86 && !event->attr.exclude_guest;
}

/* As perf_create_mediated_pmu(), tried again at every chance. */
static void try_to_start_vm(void)
{
	if (!kernel_status.vm_wanted || kernel_status.events_including_guests > 0)
		return;
	if (!kernel_status.vm_running)
		events_advance();
	kernel_status.vm_running = true;
}

static bool can_join(const struct perf_event *event, const struct perf_event *leader)
{
	const struct sim_pmu *host = leader->context->pmu;

	if (leader->cpu != event->cpu || leader->owner != event->owner || leader->leader != leader)
		return false;
	if (event->attr.pinned || event->attr.exclusive)
		return false;
	return host == event->pmu || host->driver == DRIVER_SOFTWARE ||
	       event->pmu->driver == DRIVER_SOFTWARE;
}

static void join(struct perf_event *event, struct perf_event *leader)
{
	struct perf_event *last = leader;

	if (leader->state > EVENT_OFF)
		context_advance(leader->context);
	/* A software group moves to the PMU of its first hardware member. */
	if (event->pmu->driver != DRIVER_SOFTWARE && leader->context->pmu != event->pmu) {
		context_remove(leader->context, leader);
		context_append(advanced_context(event->pmu, event->cpu), leader);
	}
	while (last->next_member)
		last = last->next_member;
	last->next_member = event;
	event->leader = leader;
	configure_member(event);
}

int event_open(const struct perf_event_attr *attr, int cpu, enum owner owner,
	       struct perf_event *leader, struct perf_event **ret)
{
	struct perf_event wanted = {
		.attr = *attr,
		.pmu = find_pmu(attr, cpu),
		.cpu = cpu,
		.owner = owner,
		.references = 1,
		.state = attr->disabled ? EVENT_OFF : EVENT_INACTIVE,
	};

	if (!wanted.pmu)
		return -ENOENT;
	if (leader && !can_join(&wanted, leader))
		return -EINVAL;
	wanted.usable_counters = usable_counters(&wanted);

	int r = validate_event(&wanted, leader);

	if (r < 0)
		return r;
	/* mediated_pmu_account_event() */
	if (includes_guests(&wanted) && kernel_status.vm_running)
		return -EOPNOTSUPP;

	struct perf_event *event = memcpy(xmalloc(sizeof(wanted)), &wanted, sizeof(wanted));

	kernel_status.events_including_guests += includes_guests(event);
	count_start(event);
	if (leader)
		join(event, leader);
	else
		make_leader(event, advanced_context(event->pmu, cpu));
	if (event->state > EVENT_OFF && event->leader->state > EVENT_OFF)
		reschedule_for(event->leader);
	*ret = event;
	return 0;
}

void event_enable(struct perf_event *event)
{
	context_advance(event->leader->context);
	if (event->state > EVENT_OFF)
		return;
	event->state = EVENT_INACTIVE;
	if (!event->dead)
		reschedule_for(event->leader);
}

/* Nobody takes over the counters that it frees until the next rotation. */
void event_disable(struct perf_event *event)
{
	if (event->leader->state <= EVENT_OFF && event != event->leader) {
		event->state = EVENT_OFF;
		return;
	}
	context_advance(event->leader->context);
	event->state = MIN(event->state, EVENT_OFF);
}

/* As perf_group_detach(): the siblings go on as groups of one. */
static void break_up(struct perf_event *leader)
{
	for (struct perf_event *member = TAKE(leader->next_member), *next; member; member = next) {
		next = member->next_member;
		member->dead = leader->dead;
		if (member->dead)
			member->state = EVENT_OFF;
		make_leader(member, leader->context);
	}
}

void event_close(struct perf_event *event)
{
	if (--event->references > 0)
		return;
	event_disable(event);
	if (event == event->leader) {
		break_up(event);
		context_remove(event->context, event);
	} else {
		struct perf_event **link = &event->leader->next_member;

		while (*link != event)
			link = &(*link)->next_member;
		*link = event->next_member;
	}
	kernel_status.events_including_guests -= includes_guests(event);
	free(event);
	try_to_start_vm();
}

/* As __perf_event_exit_context(). A shared PMU's events move to another CPU of the package. */
static void take_offline(struct context *context)
{
	if (context->pmu->shared && package_is_online(context->cpu))
		return;
	FOR_EACH_GROUP(leader, context) {
		if (leader->owner != OWNER_CPU || leader->dead)
			continue;
		leader->dead = true;
		leader->state = EVENT_OFF;
		break_up(leader);
	}
}

void events_advance(void)
{
	FOR_EACH_CONTEXT(context)
	context_advance(context);
}

void events_follow_scenario(void)
{
	FOR_EACH_CONTEXT(context)
	{
		FOR_EACH_GROUP(leader, context) {
			leader->forced_share = -1;
			FOR_EACH_MEMBER(member, leader)
				configure_member(member);
		}
		if (cpuset_has(&scenario.offline, cpu))
			take_offline(context);
		if (configure_context(context))
			context_reschedule(context, OWNER_CPU, true);
	}
	kernel_status.vm_wanted = false;
	for (size_t i = 0; i < scenario.rule_count; i++)
		kernel_status.vm_wanted |= scenario.rules[i].kind == RULE_MEDIATED_VM;
	kernel_status.vm_running &= kernel_status.vm_wanted;
	try_to_start_vm();
}

void events_forget_contexts(void)
{
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		while (contexts[cpu]) {
			struct context *context = contexts[cpu];

			contexts[cpu] = context->next;
			free(context);
		}
}
