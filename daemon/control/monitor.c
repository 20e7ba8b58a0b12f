/* Plans, and reconciles the counters with the plan. */
#include <malloc.h>
#include <sys/resource.h>

#include "daemon/collect/cgroup/open.h"
#include "daemon/collect/open.h"
#include "daemon/collect/target/target.h"
#include "daemon/control/monitor_state.h"
#include "daemon/kernel/helper.h"
#include "daemon/kernel/kernel.h"
#include "daemon/metric/select.h"
#include "daemon/query/find.h"
#include "daemon/query/status.h"
#include "daemon/sample/recording.h"

enum {
	/* For two full listeners and the daemon's own files. */
	DESCRIPTOR_RESERVE = 2 * 256 + 64,
	HISTORY_LIMIT_MIB = 1024,
	MOST_LOGGED_EVENTS = 20,
	/* A CPU may go while its counters are being opened. */
	REPAIR_ATTEMPTS = 3,
};

static void repair(void *context);

static void on_repair_due(UNUSED int fd, UNUSED short what, void *monitor)
{
	repair(monitor);
}

struct monitor *monitor_new(struct event_base *loop, const char *sysfs, const char *cpuinfo)
{
	struct monitor *monitor = xcalloc(1, sizeof(*monitor));

	monitor->sysfs = sysfs;
	monitor->cpuinfo = cpuinfo;
	monitor->started = clock_now(CLOCK_BOOTTIME);
	monitor->counters.loop = loop;
	monitor->counters.repair_due = repair;
	monitor->counters.context = monitor;
	monitor->repair = evtimer_new(loop, on_repair_due, monitor);
	return monitor;
}

struct monitor *monitor_new_child(struct monitor *parent)
{
	struct monitor *monitor =
		monitor_new(parent->counters.loop, parent->sysfs, parent->cpuinfo);

	monitor->parent = parent;
	monitor->counters.still_working = parent->counters.still_working;
	monitor->paused = parent->paused;
	LIST_INSERT_HEAD(&parent->children, monitor, sibling);
	return monitor;
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	if (monitor->parent) {
		LIST_REMOVE(monitor, sibling);
		if (monitor->counters.target && monitor->counters.target->target.takes_turns)
			monitor->parent->counters.caller_takes_turns = false;
	}
	event_free(monitor->repair);
	pacing_stop(monitor);
	target_free(monitor->counters.target);
	counters_close(&monitor->counters);
	plan_free(monitor->plan);
	machine_free(monitor->machine);
	config_free(monitor->config);
	free(monitor);
}

/* The daemon's own events come first: a caller's get what is left. */
static void budget_descriptors(const struct monitor *monitor, struct plan_input *input)
{
	const struct monitor *child;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	input->descriptor_limit = limit.rlim_max;
	input->descriptors_reserved = MIN(DESCRIPTOR_RESERVE, limit.rlim_max / 4);
	if (!monitor->parent)
		return;
	input->descriptors_reserved += monitor->parent->counters.open_count;
	LIST_FOREACH(child, &monitor->parent->children, sibling)
		input->descriptors_reserved += child == monitor ? 0 : child->counters.open_count;
}

static bool has_work(const struct plan *plan)
{
	FOR_EACH(evsel, &plan->evsels)
		if (evsel->status.state == STATE_PAUSED)
			return true;
	return plan->groups.count > 0 || plan_times(plan);
}

const struct config *monitor_config(const struct monitor *monitor)
{
	return monitor->config;
}

const struct machine *monitor_machine(const struct monitor *monitor)
{
	return monitor->machine;
}

const struct plan *monitor_plan(const struct monitor *monitor)
{
	return monitor->plan;
}

struct monitor_status monitor_status(const struct monitor *monitor)
{
	const struct plan *plan = monitor->plan;
	bool all_lent_out = plan->paused && plan->groups.count == 0 && has_work(plan);
	bool counts_times = monitor->counters.times.from_hook || monitor->counters.times.from_proc;

	return (struct monitor_status){
		.useful = monitor->counters.open_count > 0 || counts_times || all_lent_out,
		.paused = monitor->paused,
		.excludes_guests = plan->excludes_guests,
		.reads_by_bpf = monitor->counters.batch || monitor->counters.peek,
		.cpus = cpuset_count(&plan->cpus),
		.groups = plan->groups.count,
		.counters = monitor->counters.open_count,
		.hardware_counters = plan_hardware_counters(plan),
		.uptime = clock_now(CLOCK_BOOTTIME) - monitor->started,
	};
}

/* What the packages' history comes to if every event is busy, at four bytes a count. */
static size_t history_size(const struct plan *plan)
{
	const struct config *config = plan->config;
	size_t series = plan->events.count * plan->levels[LEVEL_PACKAGE].list.count;

	if (config->interval == 0)
		return 0;

	size_t ticks = MAX(config->history, MINUTE) / MAX(config->interval, config->min_interval);

	return series * 4 * (ticks + (config->history ? DAY / MINUTE * MINUTE_WIDTH : 0));
}

static int refuse_idle_plan(const struct plan *plan, struct error *error)
{
	if (plan->events.count > 0)
		return fail(error, "nothing could be counted: %s: %s", plan->events.items->name,
			    plan->events.items->status.reason);
	FOR_EACH(metric, &plan->metrics)
		if (metric->reason)
			return fail(error, "nothing could be counted: %s: %s", metric->config->name,
				    metric->reason);
	return fail(error, "nothing could be counted: no events: name some under [events]");
}

static int check_plan(const struct monitor *monitor, const struct plan *plan, struct error *error)
{
	if (!monitor->parent && history_size(plan) >> 20 > HISTORY_LIMIT_MIB)
		return fail(
			error,
			"the history would take %zu MiB, past the limit of %d; shorten `history`",
			history_size(plan) >> 20, HISTORY_LIMIT_MIB);
	if (monitor->config && plan->config != monitor->config && !has_work(plan))
		return refuse_idle_plan(plan, error);
	return 0;
}

static void log_vendor_metrics(const struct plan *plan)
{
	size_t count = 0;

	FOR_EACH(metric, &plan->metrics)
		if (metric->reason && metric->config->from_table && count++ < MOST_LOGGED_EVENTS)
			log_warning("%s: %s has no value: %s", metric->config->origin,
				    metric->config->name, metric->reason);
	if (count > MOST_LOGGED_EVENTS)
		log_warning("%zu more metrics have no value; `pmcctl status` lists them",
			    count - MOST_LOGGED_EVENTS);
}

/* Says each thing once: at the start, and when a reload or a hotplug changes it. */
static void log_statuses(const struct monitor *monitor, const struct plan *old)
{
	const struct frame *frame = monitor_latest(monitor);
	const struct schema *cpus = frame->tables[TABLE_CPUS].schema;
	const struct schema *cgroups = frame->tables[TABLE_CGROUPS].schema;
	bool reloaded = !old || old->config != monitor->config;
	size_t count = 0;

	for (size_t i = 0; i < cpus->named_events; i++) {
		const struct schema_event *event = &cpus->events.items[i];
		size_t before = old ? lookup_get(&old->event_positions, event->name) : NOT_FOUND;
		enum state state = event_state(frame, event);

		if (state == STATE_OK || state == STATE_PAUSED || state == STATE_NOT_COUNTED)
			continue;
		if (before != NOT_FOUND &&
		    old->events.items[before].status.state == event->health->planned.state)
			continue;
		if (count++ < MOST_LOGGED_EVENTS)
			(state == STATE_UNSUPPORTED ? log_info : log_warning)(
				"%s is %s: %s", event->name, state_names[state],
				event_status(frame, event).reason);
	}
	if (count > MOST_LOGGED_EVENTS)
		log_warning("%zu more events are not counted; `pmcctl status` lists them",
			    count - MOST_LOGGED_EVENTS);
	if (reloaded)
		log_vendor_metrics(monitor->plan);
	if (monitor->plan->excludes_guests && !(old && old->excludes_guests))
		log_info("hardware events leave out virtual machines: this PMU may not count them");
	if (reloaded && cgroups->configured && cgroups->status.state != STATE_OK)
		log_warning("cgroups are not counted: %s", cgroups->status.reason);
}

static void adopt_plan(struct monitor *monitor, struct config *config, struct machine *machine,
		       struct plan *plan)
{
	ticker_stop_notes(&monitor->ticker);

	struct monitor old = *monitor;

	monitor->config = config;
	monitor->machine = machine;
	monitor->plan = plan;
	if (monitor->counters.target)
		target_reconcile(&monitor->counters, plan);
	else
		counters_reconcile(&monitor->counters, plan, config != old.config);
	pacing_follow_plan(monitor);
	if (!old.plan || config != old.config || plan->paused != old.plan->paused ||
	    !cpuset_equal(&plan->cpus, &old.plan->cpus))
		monitor->shared.outdated = true;
	if (monitor->is_service)
		log_statuses(monitor, old.plan);
	plan_free(old.plan);
	if (old.machine != machine)
		machine_free(old.machine);
	if (old.config != config)
		config_free(old.config);
	/* Vendor tables and the planner's scratch go back to the system. */
	frames_trim();
	malloc_trim(0);
}

static int replan(struct monitor *monitor, struct config *config, bool rescan, struct error *error)
{
	struct plan_input input = { config, monitor->machine, monitor->plan, counter_trial,
				    .paused = monitor->paused };
	struct machine *machine = monitor->machine;

	/* Without the helper every trial fails, and the counters that work would be closed. */
	if (helper_check(error) < 0)
		return -EIO;
	if (monitor->parent)
		input.parent = monitor->parent->plan;
	if (monitor->counters.target)
		input.target = monitor->counters.target->target;
	counters_advise(&monitor->counters, &input);
	budget_descriptors(monitor, &input);
	if (rescan) {
		const struct machine *previous = machine;

		if (!previous && monitor->parent)
			previous = monitor->parent->machine;
		machine = machine_read(monitor->sysfs, monitor->cpuinfo, previous, error);
		input.machine = machine;
	}
	if (!machine)
		return -EIO;

	struct plan *plan =
		metrics_select(config, machine, error) == 0 ? plan_build(&input, error) : NULL;

	if (!plan || helper_check(error) < 0 || check_plan(monitor, plan, error) < 0) {
		plan_free(plan);
		if (rescan)
			machine_free(machine);
		return -EINVAL;
	}
	adopt_plan(monitor, config, machine, plan);
	return 0;
}

int monitor_configure(struct monitor *monitor, struct config *config, struct error *error)
{
	int r = replan(monitor, config, true, error);

	if (r < 0)
		config_free(config);
	return r ?: target_check(&monitor->counters, error);
}

/* Only a cgroup that has a row has a name for people. */
static int open_cgroup(const struct monitor *monitor, const char *text, struct error *error)
{
	const struct schema *schema = monitor_latest(monitor)->tables[TABLE_CGROUPS].schema;
	const struct schema_level *level = schema->levels.items;
	size_t position;
	int r = domain_find(level, text, &position, error);

	if (r == -ENOTUNIQ)
		return r;
	if (r == 0 && !level->domains.items[position].gone)
		text = level->domains.items[position].key;
	return cgroup_open(text, error);
}

int monitor_set_target(struct monitor *monitor, const struct target *target, struct error *error)
{
	/* Their rests would not coincide, and the daemon's own events would get no time. */
	if (target->takes_turns && monitor->parent->counters.caller_takes_turns)
		return fail_with(error, -EBUSY, "another `pmcctl why` is using the counters");

	int cgroup = target->cgroup ? open_cgroup(monitor->parent, target->cgroup, error) : -1;

	if (target->cgroup && cgroup < 0)
		return cgroup;
	monitor->parent->counters.caller_takes_turns |= target->takes_turns;
	target_set(&monitor->counters, target, cgroup);
	if (!monitor->config)
		return 0;
	return replan(monitor, monitor->config, false, error)
		       ?: target_check(&monitor->counters, error);
}

enum target_kind monitor_target_kind(const struct monitor *monitor)
{
	return monitor->counters.target ? monitor->counters.target->target.kind : TARGET_MACHINE;
}

/* The configuration was accepted before, so a failure is the machine's and may pass. */
static void replan_or_retry(struct monitor *monitor, bool rescan)
{
	struct error error;

	if (replan(monitor, monitor->config, rescan, &error) == 0) {
		monitor->failing = false;
		return;
	}
	if (!monitor->failing)
		log_warning("cannot plan again, and will keep trying: %s", error.text);
	monitor->failing = true;
	monitor->counters.repair_at = kernel_now() + SECOND;
}

static void repair(void *context)
{
	struct monitor *monitor = context;

	for (int i = 0; i < REPAIR_ATTEMPTS && monitor->counters.repair_at <= kernel_now(); i++)
		replan_or_retry(monitor, true);
}

void monitor_rescan(struct monitor *monitor)
{
	struct monitor *child;

	/* A task's counters belong to no CPU, and new ones would miss the tasks that it started. */
	if (monitor_target_kind(monitor) == TARGET_TASKS)
		return;
	monitor->counters.cpus_moved = true;
	replan_or_retry(monitor, true);
	/* The replan's own sweep may have missed a counter that had only just stopped. */
	pacing_sweep(monitor);
	repair(monitor);
	LIST_FOREACH(child, &monitor->children, sibling)
		monitor_rescan(child);
}

int monitor_pause(struct monitor *monitor, bool paused)
{
	struct monitor *child;
	int r = 0;

	monitor->paused = paused;
	if (monitor_target_kind(monitor) == TARGET_TASKS) {
		rotation_pause(&monitor->counters, paused);
		return 0;
	}
	if (paused)
		recording_release_counters();
	if (monitor->plan && monitor->plan->paused != paused)
		replan_or_retry(monitor, false);
	LIST_FOREACH(child, &monitor->children, sibling)
		r = monitor_pause(child, paused) ?: r;
	return monitor->plan && monitor->plan->paused != paused ? -EIO : r;
}
