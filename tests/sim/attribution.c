/* In place of daemon/kernel/attribution.c and its BPF programs, with their maps and limits. */
#include "daemon/kernel/attribution.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "daemon/kernel/proc_times.h"
#include "tests/sim/model.h"

struct slot {
	struct perf_event *event; /* or NULL */
	bool absent;
	bool takes_turns;
	bool primed; /* `last` is of this event */
	struct bpf_perf_event_value last;
};

struct hooked_cpu {
	bool charges;
	uint32_t account; /* of the running task, as of the last switch or settle */
	uint64_t since;
	uint64_t staged_to; /* the scenario's waits are charged up to here */
	struct slot slots[ATTRIBUTION_EVENTS];
};

struct holder {
	uint64_t cgroup;
	uint32_t account;
};

struct attribution {
	LIST_ENTRY(attribution) link;
	size_t events;
	size_t cpu_count;
	struct hooked_cpu *cpus;
	struct attribution_maps maps;
	struct attribution_globals globals;
	void *holders; /* a tsearch() tree */

	int notice_fd;
	ARRAY(struct cgroup_notice) ring;
	size_t consumed;
	size_t ring_bytes;
};

static LIST_HEAD(, attribution) loaded;

#define FOR_EACH_LOADED(attribution)                                             \
	for (struct attribution *attribution = LIST_FIRST(&loaded); attribution; \
	     attribution = LIST_NEXT(attribution, link))

/* It makes no notes, as before Linux 5.15. */
int attribution_new(size_t events, size_t cpus, enum attribution_kind kind,
		    struct attribution **ret)
{
	*ret = NULL;
	if (scenario.no_bpf || scenario_fails_call())
		return -EPERM;

	int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

	if (fd < 0)
		return -errno;

	struct attribution *attribution = *ret = xcalloc(1, sizeof(*attribution));

	attribution->events = events;
	attribution->cpu_count = cpus;
	attribution->cpus = xcalloc(cpus, sizeof(*attribution->cpus));
	attribution->notice_fd = fd;
	attribution->globals.events = events;

	size_t accounts = kind == ATTRIBUTION_OF_CPUS ? ACCOUNT_FIRST_FREE : FIRST_ACCOUNTS;

	attribution->maps = (struct attribution_maps){
		.globals = &attribution->globals,
		.cpus = xcalloc(cpus, sizeof(struct attribution_cpu)),
		.accounts = xcalloc(accounts, sizeof(struct account)),
		.account_count = accounts,
		.cpu_accounts = xcalloc(cpus, sizeof(struct account)),
		.charges = xcalloc(accounts * events, sizeof(struct charge)),
	};
	LIST_INSERT_HEAD(&loaded, attribution, link);
	return 0;
}

int attribution_add_accounts(struct attribution *attribution)
{
	if (scenario.no_bpf || scenario_fails_call())
		return -EPERM;
	attribution->maps.account_count = ATTRIBUTION_ACCOUNTS;
	attribution->maps.more_accounts = xcalloc(FURTHER_ACCOUNTS, sizeof(struct account));
	attribution->maps.more_charges =
		xcalloc(FURTHER_ACCOUNTS * attribution->events, sizeof(struct charge));
	return 0;
}

static void empty_slot(struct slot *slot)
{
	slot->primed = false;
	if (slot->event)
		event_close(TAKE(slot->event));
}

/* The model has no thread ids. */
int attribution_new_for_tasks(UNUSED size_t cpus, struct attribution **ret)
{
	*ret = NULL;
	return -EOPNOTSUPP;
}

const struct attribution_maps *attribution_maps(const struct attribution *attribution)
{
	return &attribution->maps;
}

void attribution_free(struct attribution *attribution)
{
	if (!attribution)
		return;
	LIST_REMOVE(attribution, link);
	for (size_t cpu = 0; cpu < attribution->cpu_count; cpu++)
		for (size_t i = 0; i < attribution->events; i++)
			empty_slot(&attribution->cpus[cpu].slots[i]);
	tdestroy(attribution->holders, free);
	close(attribution->notice_fd);
	free(attribution->cpus);
	free(attribution->maps.cpus);
	free(attribution->maps.accounts);
	free(attribution->maps.cpu_accounts);
	free(attribution->maps.charges);
	free(attribution->maps.more_accounts);
	free(attribution->maps.more_charges);
	free(attribution->ring.items);
	free(attribution);
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

uint32_t attribution_find_account(const struct attribution *attribution, uint64_t cgroup)
{
	const struct holder **found = tfind(&cgroup, &attribution->holders, compare_ids);

	return found ? (*found)->account : ACCOUNT_ROOT;
}

int attribution_set_account(struct attribution *attribution, uint64_t cgroup, uint32_t account)
{
	struct holder **found = tfind(&cgroup, &attribution->holders, compare_ids);
	struct holder *holder = found ? *found : xmalloc(sizeof(*holder));

	/* Switches are made late. Those before now must find the former account. */
	cgroups_advance();
	*holder = (struct holder){ cgroup, account };
	if (account == ACCOUNT_ROOT) {
		tdelete(holder, &attribution->holders, compare_ids);
		free(holder);
	} else if (!tsearch(holder, &attribution->holders, compare_ids)) {
		exit_out_of_memory();
	}
	return 0;
}

static uint32_t search_account(const struct attribution *attribution, uint64_t cgroup)
{
	uint32_t account = ACCOUNT_ROOT;

	if (cgroup == IDLE_TASK)
		return ACCOUNT_IDLE;
	for (; cgroup && account == ACCOUNT_ROOT; cgroup = cgroup_parent(cgroup))
		account = attribution_find_account(attribution, cgroup);
	return account;
}

static void charge_event(struct slot *slot, struct charge *charge, int cpu, uint64_t from,
			 uint64_t to)
{
	struct batch_result result = { .error = -ENOENT };

	if (slot->event) {
		context_advance_to(slot->event->leader->context, to);
		result = event_read_local(slot->event, cpu);
	}
	if (result.error ||
	    (slot->primed && (int64_t)(result.reading.counter - slot->last.counter) < 0)) {
		charge->missed += to - from;
	} else if (slot->primed) {
		uint64_t enabled =
			slot->takes_turns ? to - from : result.reading.enabled - slot->last.enabled;
		int64_t missed = (int64_t)(enabled - (result.reading.running - slot->last.running));

		charge->count += result.reading.counter - slot->last.counter;
		charge->missed += (uint64_t)MAX(missed, 0);
	}
	slot->primed = !result.error;
	slot->last = result.reading;
}

static bool charges_on(const struct attribution *attribution, int cpu)
{
	return (size_t)cpu < attribution->cpu_count && attribution->cpus[cpu].charges;
}

static void add_time(struct attribution *attribution, int cpu, uint32_t account, size_t time,
		     uint64_t amount)
{
	attribution_account(&attribution->maps, account)->words[time] += amount;
	attribution->maps.cpu_accounts[cpu].words[time] += amount;
}

/* Reads cost nothing here, so they never take turns. */
static void charge_running(struct attribution *attribution, int cpu, uint64_t next, uint64_t time)
{
	if (!charges_on(attribution, cpu))
		return;

	struct hooked_cpu *state = &attribution->cpus[cpu];
	struct account *account = attribution_account(&attribution->maps, state->account);
	struct charge *charges = attribution_charges(&attribution->maps, state->account);

	time = MAX(time, state->since);
	for (size_t i = 0; i < attribution->events; i++)
		if (!state->slots[i].absent)
			charge_event(&state->slots[i], &charges[i], cpu, state->since, time);
	account->words[WORD_READ] += time - state->since;
	account->words[WORD_ON_CPU] += time - state->since;
	if (state->account != ACCOUNT_IDLE)
		add_time(attribution, cpu, state->account, TIME_RUN, time - state->since);
	state->since = time;
	state->account = search_account(attribution, next);
}

static void add_culprit(struct account *account, uint64_t culprit, uint64_t time)
{
	__u64 *smallest = account->culprits;

	for (__u64 *word = smallest; word < account->culprits + ACCOUNT_CULPRITS; word++) {
		if (*word >> CULPRIT_SHIFT == culprit + 1) {
			*word += time;
			return;
		}
		if ((*word & CULPRIT_TIME_MASK) < (*smallest & CULPRIT_TIME_MASK))
			smallest = word;
	}

	uint64_t least = *smallest & CULPRIT_TIME_MASK;

	if (least < time)
		*smallest = (culprit + 1) << CULPRIT_SHIFT | time;
	account->words[WORD_UNLISTED] += MIN(least, time);
}

/* What `share` of all time comes to by `time`. Differences of it lose nothing to rounding. */
static uint64_t share_of(long double share, uint64_t time)
{
	return (uint64_t)(share * (long double)time);
}

static void charge_delay(struct attribution *attribution, int cpu,
			 const struct scenario_delay *delay, uint64_t from, uint64_t to)
{
	uint32_t victim = search_account(attribution, cgroup_id(delay->victim));
	uint64_t before = share_of(delay->share, from), after = share_of(delay->share, to);

	if (!*delay->culprit) {
		add_time(attribution, cpu, victim, TIME_THROTTLED, after - before);
		return;
	}

	uint32_t culprit = search_account(attribution, cgroup_id(delay->culprit));

	add_time(attribution, cpu, victim, TIME_WAIT, after - before);
	add_time(attribution, cpu, victim, TIME_WAIT_OTHERS,
		 culprit == victim ? 0 : after - before);
	add_time(attribution, cpu, victim, TIME_FIRST_BUCKET + wait_bucket(delay->length),
		 after / delay->length - before / delay->length);
	add_culprit(attribution_account(&attribution->maps, victim), culprit, after - before);
}

/* Waits are not worked out from a run queue: they are what the scenario says. */
static void charge_delays(struct attribution *attribution, int cpu, uint64_t now)
{
	if (!charges_on(attribution, cpu) || cpuset_has(&scenario.offline, cpu))
		return;

	uint64_t from = attribution->cpus[cpu].staged_to;
	long double steal = scenario_value(RULE_STEAL, NULL, cpu, 0);

	attribution->cpus[cpu].staged_to = now;
	attribution->maps.cpu_accounts[cpu].words[TIME_STEAL] +=
		share_of(steal, now) - share_of(steal, from);
	for (size_t i = 0; i < scenario.delay_count; i++)
		if (cpuset_has(&scenario.delays[i].cpus, cpu))
			charge_delay(attribution, cpu, &scenario.delays[i], from, now);
}

void hook_advance(void)
{
	FOR_EACH_LOADED(attribution)
	for (size_t cpu = 0; cpu < attribution->cpu_count; cpu++)
		charge_delays(attribution, (int)cpu, sim_now());
}

/* The simulated /proc has none. */
uint32_t proc_times_read(UNUSED uint32_t wanted, UNUSED struct text *buffer,
			 UNUSED struct cpu_times *cpus, UNUSED size_t count)
{
	return 0;
}

bool proc_softirqs_read(UNUSED struct text *buffer, UNUSED uint32_t *cpus, UNUSED size_t count)
{
	return false;
}

/* The model's counters run at the same rate whoever has the CPU, so no CPU is idle for them. */
bool attribution_settle_if_idle(UNUSED struct attribution *attribution, UNUSED int cpu)
{
	return false;
}

bool hook_charges_on(int cpu)
{
	FOR_EACH_LOADED(attribution)
	if (charges_on(attribution, cpu))
		return true;
	return false;
}

void hook_switch(int cpu, uint64_t next, uint64_t time)
{
	FOR_EACH_LOADED(attribution)
	charge_running(attribution, cpu, next, time);
}

/* No program can be run on a CPU that is offline. */
void attribution_settle(struct attribution *attribution, int cpu)
{
	uint64_t now = sim_now();

	cgroups_switch_until(cpu, now);
	if (!cpuset_has(&scenario.offline, cpu))
		charge_running(attribution, cpu, running_cgroup(cpu), now);
	charge_delays(attribution, cpu, now);
}

int attribution_settle_program(const struct attribution *attribution)
{
	return attribution->notice_fd;
}

void hook_tail_call(int program, int cpu)
{
	FOR_EACH_LOADED(attribution)
	if (attribution_settle_program(attribution) == program)
		attribution_settle(attribution, cpu);
}

void attribution_set_counters(struct attribution *attribution, int cpu, const int *fds,
			      uint64_t changed, uint64_t taking_turns)
{
	struct hooked_cpu *state = &attribution->cpus[cpu];

	if (state->charges && fds && !changed)
		return;
	attribution_settle(attribution, cpu);
	for (size_t i = 0; i < attribution->events; i++) {
		struct slot *slot = &state->slots[i];

		slot->takes_turns = taking_turns >> i & 1;
		slot->absent = fds && fds[i] == COUNTER_ABSENT;
		if (fds && state->charges && !(changed >> i & 1))
			continue;
		empty_slot(slot);
		if (fds && fds[i] >= 0) {
			slot->event = event_of(fds[i]);
			slot->event->references++;
		}
	}
	if (!state->charges) {
		state->since = state->staged_to = sim_now();
		state->account = search_account(attribution, running_cgroup(cpu));
	}
	state->charges = fds;
	attribution_settle(attribution, cpu);
}

/* A record has a header, and the ring is never quite full: __bpf_ringbuf_reserve(). */
static size_t record_size(const struct cgroup_notice *notice)
{
	size_t path = notice->depth > 0 ? strlen(notice->path) + 1 : 0;

	return roundup(BPF_RINGBUF_HDR_SZ + offsetof(struct cgroup_notice, path) + path, 8);
}

static bool send_notice(struct attribution *attribution, const struct cgroup_notice *notice)
{
	if (attribution->ring.count - attribution->consumed >= scenario.notices ||
	    attribution->ring_bytes + record_size(notice) >= ATTRIBUTION_RING_SIZE) {
		attribution->globals.lost_notices++;
		attribution->globals.lost_cgroups += notice->depth > 0;
		return false;
	}
	*ARRAY_PUSH(NULL, &attribution->ring) = *notice;
	attribution->ring_bytes += record_size(notice);
	eventfd_write(attribution->notice_fd, 1);
	return true;
}

/* A cgroup whose notice is lost gets no account either. */
static void announce(struct attribution *attribution, uint64_t id, const char *path)
{
	struct attribution_globals *globals = &attribution->globals;
	struct cgroup_notice notice = { .id = id,
					.ancestor_account =
						(__u16)search_account(attribution, id) };

	snprintf(notice.path, sizeof(notice.path), "/%s", path);
	for (const char *at = notice.path; *at; at++)
		notice.depth += *at == '/';
	if (globals->spares_taken != globals->spares_given)
		notice.account = globals->spares[globals->spares_taken % ATTRIBUTION_SPARES];
	if (send_notice(attribution, &notice) && notice.account != ACCOUNT_ROOT) {
		globals->spares_taken++;
		attribution_set_account(attribution, id, notice.account);
	}
}

void hook_mkdir(uint64_t id, const char *path)
{
	FOR_EACH_LOADED(attribution)
	if (attribution->globals.root)
		announce(attribution, id, path);
}

void hook_rmdir(uint64_t id)
{
	FOR_EACH_LOADED(attribution)
	if (attribution->globals.root)
		send_notice(attribution, &(struct cgroup_notice){ .id = id });
}

int attribution_notice_fd(const struct attribution *attribution)
{
	return attribution->notice_fd;
}

bool attribution_next_notice(struct attribution *attribution, struct cgroup_notice *ret)
{
	eventfd_t ignored;

	if (attribution->consumed == attribution->ring.count)
		return false;
	*ret = attribution->ring.items[attribution->consumed++];
	attribution->ring_bytes -= record_size(ret);
	if (attribution->consumed == attribution->ring.count) {
		attribution->consumed = attribution->ring.count = 0;
		eventfd_read(attribution->notice_fd, &ignored);
	}
	return true;
}
