/*
 * Charges time and counts to cgroups. When a CPU goes from one account to another, its counters
 * are read and their rise is added to the account that ran.
 *
 * It hooks sched_switch and not the cgroup-switches event, which needs a descriptor on each CPU,
 * misses switches while the perf_event controller is on cgroup v1, and cannot tell who comes next.
 * Times are on the run queue's clock, as are those of cpu.stat and schedstat.
 */
#include "daemon/kernel/holders.bpf.h"
#include "daemon/kernel/waits.bpf.h"

enum {
	LONGEST_TICK = 10000000,
	TIMED_SWITCH = 61, /* one in so many; a prime, so that no cycle of tasks keeps step */
	/* Each nanosecond of reads uses up so many of the budget, which keeps them under 1%. */
	READ_PRICE = 112,
	READ_CREDIT = 10000000, /* the most budget that is saved up, and so the pause's length */
	READS_PAID_EVERY = 10000,
};

MAP(counters, PERF_EVENT_ARRAY, BPF_F_PRESERVE_ELEMS, sizeof(__u32), sizeof(int), 1);

/* A CPU's run queue as of its last settle. The address is followed, so only programs may set it. */
struct settled_queue {
	__u64 address;
	__u64 switches;
};

MAP(settled_queues, ARRAY, BPF_F_RDONLY, sizeof(__u32), sizeof(struct settled_queue), 1);

GLOBAL int charge_event(__u64 event, __u64 time, __u64 elapsed)
{
	struct attribution_cpu *cpu = this_cpu();
	struct bpf_perf_event_value now;

	if (!cpu || event >= ATTRIBUTION_EVENTS || cpu->unread >> event & 1)
		return 0;

	__u32 bit = 1U << event;

	if (bpf_perf_event_read_value(&counters, cpu->first_slot + (__u32)event, &now,
				      sizeof(now)) < 0) {
		cpu->primed &= ~bit;
		return add(cpu->account, FIELD_MISSED + event, elapsed);
	}

	/* time_enabled stops between turns, so the clock stands in for it. */
	__u64 stalled = (cpu->taking_turns & bit ? time : now.enabled) - now.running;
	__u64 count = now.counter - cpu->last[event].count;

	/* A count that went back, as msr's do in a suspend, has lost an unknown amount. */
	if (cpu->primed & bit && (__s64)count < 0) {
		add(cpu->account, FIELD_MISSED + event, elapsed);
	} else if (cpu->primed & bit) {
		add(cpu->account, FIELD_COUNTS + event, count);
		add(cpu->account, FIELD_MISSED + event,
		    time_after(stalled, cpu->last[event].stalled));
	}
	cpu->primed |= bit;
	cpu->last[event].count = now.counter;
	cpu->last[event].stalled = stalled;
	return 0;
}

/* All CPUs share one budget. Once it is used up, they all pause until some is saved again. */
static __always_inline void pay_for_reads(struct attribution_cpu *cpu, __u64 now)
{
	__u64 cost = cpu->reads_time - cpu->reads_paid;

	if (cost < READS_PAID_EVERY)
		return;
	cpu->reads_paid = cpu->reads_time;
	if (globals.reads_paid_until < now - READ_CREDIT)
		globals.reads_paid_until = now - READ_CREDIT;
	/* A CPU that the hypervisor stopped in mid-read would end the reads for seconds. */
	__sync_fetch_and_add(&globals.reads_paid_until,
			     MIN(cost, 10 * READS_PAID_EVERY) * READ_PRICE);
	if (globals.reads_paid_until > now)
		globals.reads_resume_at = globals.reads_paid_until + READ_CREDIT;
}

/* A sweep always starts a read slice, so that a task that never switches is always counted. */
static __always_inline void charge_counts(struct attribution_cpu *cpu, __u64 now, __u64 elapsed)
{
	__u32 was_reading = cpu->reading, events = globals.events;

	add(cpu->account, was_reading ? WORD_READ : WORD_UNREAD, elapsed);
	cpu->reading =
		cpu->settling || !globals.reads_are_budgeted || now >= globals.reads_resume_at;
	if (!was_reading) {
		cpu->primed = 0;
		elapsed = 0;
	}
	if ((!was_reading && !cpu->reading) || cpu->unread + 1ULL == 1ULL << events)
		return;
	for (__u32 event = 0; event < ATTRIBUTION_EVENTS && event < events; event++)
		charge_event(event, now, elapsed);
	if (cpu->settling)
		return;
	cpu->reads_time += bpf_ktime_get_ns() - now;
	if (globals.reads_are_budgeted)
		pay_for_reads(cpu, now);
}

/* `not_run` is the part in interrupts and steal. */
static __always_inline void add_on_cpu(const struct attribution_cpu *cpu, __u64 time, __u64 not_run)
{
	add(cpu->account, WORD_ON_CPU, time);
	if (cpu->account != ACCOUNT_IDLE)
		add_time(cpu, cpu->account, TIME_RUN, time_after(time, not_run));
}

/*
 * Charges the running account up to now, and notes that `next` runs from here. Between switches
 * the run queue's clock stands at the last tick, which may be long ago if the CPU is idle.
 */
GLOBAL int charge_running(__u32 next, __u64 clock, __u64 not_run, int at_switch)
{
	struct attribution_cpu *cpu = this_cpu();

	if (!cpu)
		return 0;

	__u64 now = bpf_ktime_get_ns(), elapsed = now - cpu->since, to = clock;

	if (!at_switch || !kernel_has_waits())
		to = MAX(clock, cpu->charged_to + elapsed);
	if (cpu->account != ACCOUNT_IDLE && kernel_has_waits())
		to = MIN(to, clock + LONGEST_TICK);

	__u64 on_cpu = time_after(to, cpu->charged_to);

	charge_counts(cpu, now, elapsed);
	add_on_cpu(cpu, on_cpu, not_run - cpu->not_run);
	if (next != cpu->account)
		end_slice(cpu, clock);
	cpu->account = next;
	cpu->since = now;
	cpu->charged_to = to;
	cpu->not_run = not_run;
	return 0;
}

/*
 * Some kernels keep some switches from BPF. The task that is found running knows when it got the
 * CPU, which sets the times right. The counts of the two slices cannot be told apart, and go to
 * the account that ran for longer.
 */
GLOBAL int make_up_for_missed_switch(__u64 address)
{
	const struct task_struct *task = (void *)address;
	__u32 number = bpf_get_smp_processor_id();
	struct attribution_cpu *cpu = find_cpu(number);

	if (!cpu)
		return 0;

	__u32 account = account_of_task(cpu, task, 0);
	__u64 arrival = kernel_has_waits() ? BPF_CORE_READ(task, sched_info.last_arrival) : 0;

	if (kernel_has_waits() && account != ACCOUNT_IDLE && arrival > cpu->slice_start) {
		__u64 on_cpu = time_after(arrival, cpu->charged_to);
		__u64 now = bpf_ktime_get_ns(), elapsed = now - cpu->since;

		if (account != cpu->account && cpu->account != ACCOUNT_IDLE &&
		    on_cpu > elapsed / 2) {
			charge_counts(cpu, now, elapsed);
			cpu->since = now;
		}
		end_wait(cpu, account, charge_waiter(cpu, number, task, account, arrival, 0));
		add_on_cpu(cpu, on_cpu, 0);
		end_slice(cpu, arrival);
		cpu->charged_to += on_cpu;
	}
	cpu->account = account;
	return 0;
}

static __always_inline void switch_tasks(struct attribution_cpu *cpu, __u32 number,
					 const struct task_struct *previous,
					 const struct task_struct *next)
{
	__u32 account = account_of_task(cpu, next, 1);
	__u64 clock = 0, not_run = 0;

	/* The saved account serves, so that a task moved since is not charged for earlier time. */
	if (cpu->pid != (__u32)previous->pid)
		make_up_for_missed_switch(address_of(previous));
	cpu->pid = next->pid;
	if (kernel_has_waits()) {
		const struct cfs_rq *queue = previous->se.cfs_rq;

		clock = queue->rq->clock;
		not_run = clock - queue->rq->clock_task;
		look_at_quota(queue, clock, 1, 1);
		if (next->pid)
			end_wait(cpu, account, charge_waiter(cpu, number, next, account, clock, 1));
	}
	if (account != cpu->account)
		charge_running(account, clock, not_run, 1);
}

#ifdef HAS_NOTES
static __always_inline void start_timers(struct attribution_cpu *cpu, __u32 number, int to_idle);
#endif

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	const struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	__u32 number = bpf_get_smp_processor_id();
	struct attribution_cpu *cpu = find_cpu(number);

	if (!cpu || !cpu->counted || !cpu->since)
		return 0;

	__u64 start = cpu->until_timed-- == 0 ? bpf_ktime_get_ns() - cpu->reads_time : 0;

	switch_tasks(cpu, number, previous, next);
#ifdef HAS_NOTES
	if (cpu->needs_timer)
		start_timers(cpu, number, next->pid == 0);
#endif
	if (start) {
		cpu->hook_time += (bpf_ktime_get_ns() - cpu->reads_time - start) * TIMED_SWITCH;
		cpu->until_timed = TIMED_SWITCH - 1;
	}
	return 0;
}

/* A waiting task that is moved has waited on its old CPU, whose run queue is locked here. */
SEC("tp_btf/sched_migrate_task")
int on_migrate(__u64 *arguments)
{
	const struct task_struct *task = (void *)arguments[0];

	if (!kernel_has_waits())
		return 0;

	const struct rq *rq = task->se.cfs_rq->rq;
	__u32 number = rq->cpu;
	struct attribution_cpu *old = find_cpu(number);
	struct waiter *waiter = find_waiter(task->pid);

	if (!waiter)
		return 0;
	if (!old || !old->counted || !old->since)
		waiter->task = 0; /* so that what it waited there is not counted */
	else if (task->sched_info.run_delay != waiter->charged)
		charge_waiter(old, number, task,
			      globals.follows_tasks
				      ? account_of_thread(task->pid)
				      : search_account(address_of(task->cgroups->dfl_cgrp)),
			      rq->clock, 1);
	return 0;
}

static __always_inline const struct rq *queue_of(const struct task_struct *task)
{
	return kernel_has_waits() ? BPF_CORE_READ(task, se.cfs_rq, rq) : 0;
}

/* Between switches. */
GLOBAL int charge_current_task(void)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct rq *rq = queue_of(task);
	struct attribution_cpu *cpu = this_cpu();

	if (!cpu || !cpu->counted)
		return 0;

	__u64 clock = rq ? BPF_CORE_READ(rq, clock) : 0;
	__u64 not_run = rq ? clock - BPF_CORE_READ(rq, clock_task) : 0;
	__u32 account = account_of_task(cpu, task, 0), pid = bpf_get_current_pid_tgid();

	if (cpu->since && cpu->pid != pid)
		make_up_for_missed_switch((__u64)task);
	cpu->pid = pid;
	if (!cpu->since) {
		cpu->account = account;
		cpu->since = bpf_ktime_get_ns();
		cpu->started = cpu->walked = cpu->slice_start = cpu->charged_to = clock;
		cpu->not_run = not_run;
		cpu->reading = 0;
	}
	return charge_running(account, clock, not_run, 0);
}

/* A task that moves itself changes cgroup without a switch. Interrupts are off here. */
SEC("raw_tp/cgroup_attach_task")
int on_move(void)
{
	const struct attribution_cpu *cpu = this_cpu();

	return cpu && cpu->since ? charge_current_task() : 0;
}

/* prev_steal_time is the sum that /proc/stat has in ticks. */
static __always_inline void charge_steal(struct attribution_cpu *cpu, const struct rq *rq,
					 int first)
{
	__u64 stolen = HAS(rq, prev_steal_time) ? BPF_CORE_READ(rq, prev_steal_time) : 0;

	if (!first)
		add(cpu->own_account, TIME_STEAL, time_after(stolen, cpu->stolen));
	cpu->stolen = stolen;
}

static __always_inline void note_settled_queue(const struct rq *rq)
{
	__u32 number = bpf_get_smp_processor_id();
	struct settled_queue *queue = bpf_map_lookup_elem(&settled_queues, &number);

	if (queue)
		*queue = (struct settled_queue){ (__u64)rq, BPF_CORE_READ(rq, nr_switches) };
}

/* For tasks that have run or waited without a switch. Returns 1 if it has interrupted itself. */
static __always_inline int settle_here(void)
{
	const struct rq *rq = queue_of((void *)bpf_get_current_task());
	struct attribution_cpu *cpu = this_cpu();

	if (!cpu || !cpu->counted)
		return 0;
	if (cpu->settling)
		return 1;

	int first = !cpu->since;

	/* On the daemon's own CPU, or in a timer, an interrupt may come in between, and move a
	 * task. */
	*(volatile __u32 *)&cpu->settling = 1;
	deposit_pending(cpu);
	charge_current_task();
	if (kernel_has_waits()) {
		charge_queued_tasks(cpu, rq, BPF_CORE_READ(rq, clock));
		charge_steal(cpu, rq, first);
		note_settled_queue(rq);
	} else {
		globals.lacks_waits = 1;
	}
	*(volatile __u64 *)&cpu->settled_at = cpu->since;
	*(volatile __u32 *)&cpu->settling = 0;
	return 0;
}

/* Run on each CPU at each sweep. */
SEC("raw_tp/none")
int settle(void)
{
	return settle_here();
}

/*
 * Does from here what settle() would do on a CPU that has been idle since its last one. The run
 * queue has the last word, because some kernels keep some switches from BPF.
 */
GLOBAL int settle_idle_cpu(__u32 number)
{
	const struct settled_queue *queue = bpf_map_lookup_elem(&settled_queues, &number);
	struct attribution_cpu *cpu = find_cpu(number);

	if (!cpu || !queue || !queue->address || cpu->account != ACCOUNT_IDLE)
		return 0;

	const struct rq *rq = (void *)queue->address;
	__u64 now = bpf_ktime_get_ns(), elapsed = time_after(now, cpu->since);
	__u64 charged_to = cpu->charged_to + elapsed;

	if (BPF_CORE_READ(rq, nr_running) > 0 || BPF_CORE_READ(rq, nr_switches) != queue->switches)
		return 0;
	/* If the CPU wakes just now, it stores nearly the same values. */
	cpu->since = now;
	cpu->charged_to = charged_to;
	deposit(ACCOUNT_IDLE << FIELD_BITS | WORD_ON_CPU, elapsed);
	deposit(ACCOUNT_IDLE << FIELD_BITS | WORD_READ, elapsed);
	return 1;
}

SEC("raw_tp/none")
int settle_if_idle(struct bpf_raw_tracepoint_args *call)
{
	return settle_idle_cpu(call->args[0]);
}

/* For a CPU that is no longer counted on. If it is offline, it cannot do this itself. */
SEC("raw_tp/none")
int drain(struct bpf_raw_tracepoint_args *call)
{
	struct attribution_cpu *cpu = find_cpu(call->args[0]);

	if (cpu)
		deposit_pending(cpu);
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
