/* The daemon's hook charges rows, and a target need be none. So it gets a hook with one account. */
#include <sys/stat.h>

#include "base/host.h"
#include "daemon/collect/target/target.h"
#include "daemon/plan/diagnose.h"

enum {
	TARGET_ACCOUNT = ACCOUNT_FIRST_FREE,
	ROOT_CGROUP_ID = 1,
};

/* The hook sees the ids of the initial namespace. */
static bool has_kernels_thread_ids(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) == 0 &&
	       namespace.st_ino == INITIAL_PID_NAMESPACE;
}

static int hook_tasks(struct target_counters *target, size_t cpus)
{
	int r = attribution_new_for_tasks(cpus, &target->hook);

	FOR_EACH(thread, &target->target.threads)
		r = r ?: attribution_set_account(target->hook, (uint64_t)*thread, TARGET_ACCOUNT);
	return r;
}

/* A cgroup's id is its folder's inode. */
static int hook_cgroup(struct target_counters *target, size_t cpus)
{
	struct stat folder;

	if (fstat(target->cgroup_fd, &folder) < 0)
		return -errno;
	target->is_root_cgroup = folder.st_ino == ROOT_CGROUP_ID;
	return attribution_new(1, cpus, ATTRIBUTION_OF_CGROUPS, &target->hook)
		       ?: attribution_set_account(target->hook, folder.st_ino, TARGET_ACCOUNT);
}

static struct status start_hook(struct counters *counters)
{
	struct target_counters *target = counters->target;
	size_t cpus =
		MAX(counters->plan->machine->cpus.count, (size_t)sysconf(_SC_NPROCESSORS_CONF));
	bool on_tasks = target->target.kind == TARGET_TASKS;

	if (target->target.kind == TARGET_CPUS)
		return (struct status){ STATE_UNSUPPORTED,
					"the machine's times are not counted with take_turns",
					NULL };
	if (on_tasks && !has_kernels_thread_ids())
		return (struct status){
			STATE_UNSUPPORTED,
			"a task's times need the daemon in the host's PID namespace", NULL
		};

	int r = on_tasks ? hook_tasks(target, cpus) : hook_cgroup(target, cpus);

	if (r < 0) {
		attribution_free(TAKE(target->hook));
		return diagnose_bpf(&counters->ledger.arena, r);
	}
	FOR_EACH_CPU(cpu, &counters->plan->cpus)
		attribution_set_counters(target->hook, cpu, (int[]){ COUNTER_ABSENT }, 1, 0);
	return STATUS_OK;
}

void target_times_start(struct counters *counters)
{
	const struct plan *plan = counters->plan;
	const struct target_counters *target = counters->target;

	if (!plan_times(plan) || target->refusal)
		return;

	struct status status = start_hook(counters);
	bool lacks_waits = target->hook && attribution_maps(target->hook)->globals->lacks_waits;

	for (size_t i = 0; i < plan->evsels.count; i++) {
		const struct evsel *evsel = &plan->evsels.items[i];
		bool is_lacking = lacks_waits && evsel->encoding.attr.config != TIME_RUN;

		if (evsel_is_time(evsel))
			counters->ledger.entries.items[i].open_status =
				is_lacking ? status_no_sched_info : status;
	}
}

bool target_times_take(struct counters *counters, uint64_t *ret)
{
	const struct target_counters *target = counters->target;

	if (!target->hook)
		return false;

	const struct attribution_maps *maps = attribution_maps(target->hook);
	struct account *account =
		attribution_account(maps, target->is_root_cgroup ? ACCOUNT_ROOT : TARGET_ACCOUNT);

	FOR_EACH_CPU(cpu, &counters->plan->cpus)
		attribution_settle(target->hook, cpu);
	for (size_t time = 0; time < TIME_COUNT; time++)
		ret[time] = attribution_take(&account->words[time]);
	return maps->globals->lost_tasks == 0;
}
