#include "daemon/kernel/attribution.h"

#include <sched.h>

#include "base/memory.h"
#include "daemon/kernel/bpf.h"

/* The object's parts. */
enum {
	CPUS,
	CPU_ACCOUNTS,
	ACCOUNTS,
	CHARGES,
	MORE_ACCOUNTS,
	GLOBALS,
	NOTICES,
	COUNTERS,
	ACCOUNT_OF,
	MORE_ACCOUNT_OF,
	THROTTLES,
	WAITERS,
	SETTLED_QUEUES,
	SETTLE,
	SETTLE_IF_IDLE,
	DRAIN,
	FIRST_PART_OF_NOTES
};

/* An LRU map sets aside up to 128 entries for each CPU. */
enum {
	THROTTLES_PER_CPU = 256,
	FEWEST_THROTTLES = 512
};

/* Places for the threads that are running or waiting at about one time. */
enum {
	WAITERS_PER_CPU = 2048,
	FEWEST_WAITERS = 8192,
	MOST_WAITERS = 32768
};

struct attribution {
	struct descriptors parts;
	struct attribution_maps maps;
	int more_account_of; /* or -1 */
	size_t events;
	size_t page;
	uint64_t *consumed; /* of the ring */
	const uint64_t *produced;
	mapping_array mappings;
};

static int part(const struct attribution *attribution, size_t position)
{
	return attribution->parts.items[position];
}

/* The ring's data is mapped twice over, so that a record never wraps. */
static int share_maps(struct attribution *attribution, size_t cpus, size_t accounts)
{
	const int *parts = attribution->parts.items;
	struct attribution_maps *maps = &attribution->maps;
	mapping_array *mappings = &attribution->mappings;
	size_t page = attribution->page;

	*maps = (struct attribution_maps){
		.globals = bpf_share_array(mappings, parts[GLOBALS], 1, sizeof(*maps->globals)),
		.cpus = bpf_share_array(mappings, parts[CPUS], cpus, sizeof(*maps->cpus)),
		.cpu_accounts = bpf_share_array(mappings, parts[CPU_ACCOUNTS], cpus,
						sizeof(struct account)),
		.account_count = accounts,
		.accounts = bpf_share_array(mappings, parts[ACCOUNTS], accounts,
					    sizeof(struct account)),
		.charges = bpf_share_array(mappings, parts[CHARGES], accounts * attribution->events,
					   sizeof(struct charge)),
	};
	attribution->consumed = bpf_share_array(mappings, parts[NOTICES], 1, page);
	attribution->produced = bpf_share_into(mappings, parts[NOTICES],
					       page + 2 * ATTRIBUTION_RING_SIZE, PROT_READ, page);
	if (!maps->globals || !maps->cpus || !maps->cpu_accounts || !maps->accounts ||
	    !maps->charges || !attribution->consumed || !attribution->produced)
		return -errno;
	return 0;
}

static uint32_t count_waiters(size_t cpus)
{
	uint32_t count = FEWEST_WAITERS;

	while (count < cpus * WAITERS_PER_CPU && count < MOST_WAITERS)
		count *= 2;
	return count;
}

/* `holders` is how many cgroups or threads may have an account. */
static int load(struct attribution *attribution, const char *object, size_t cpus, uint32_t holders)
{
	size_t accounts = holders > 0 ? FIRST_ACCOUNTS : ACCOUNT_FIRST_FREE;
	size_t charges = accounts * attribution->events;
	uint32_t waiters = count_waiters(cpus);
	struct bpf_request request = {
		.parts = { [CPUS] = { .name = "cpus", .entries = cpus },
			   [CPU_ACCOUNTS] = { .name = "cpu_accounts", .entries = cpus },
			   [ACCOUNTS] = { .name = "accounts", .entries = accounts },
			   [CHARGES] = { .name = "charges", .entries = charges },
			   [MORE_ACCOUNTS] = { .name = "more_accounts" },
			   [GLOBALS] = { .name = ".bss" },
			   [NOTICES] = { .name = "notices" },
			   [COUNTERS] = { .name = "counters",
					  .entries = cpus * attribution->events },
			   [ACCOUNT_OF] = { .name = "account_of", .entries = holders ?: 1 },
			   [MORE_ACCOUNT_OF] = { .name = "more_account_of" },
			   [THROTTLES] = { .name = "throttles",
					   .entries = FEWEST_THROTTLES + cpus * THROTTLES_PER_CPU },
			   [WAITERS] = { .name = "waiters", .entries = waiters },
			   [SETTLED_QUEUES] = { .name = "settled_queues", .entries = cpus },
			   [SETTLE] = { .name = "settle" },
			   [SETTLE_IF_IDLE] = { .name = "settle_if_idle" },
			   [DRAIN] = { .name = "drain" } },
	};
	bool has_notes = streq(object, "notes");

	memccpy(request.object, object, '\0', sizeof(request.object));
	if (has_notes)
		notes_request(&request, FIRST_PART_OF_NOTES, attribution->events, cpus);

	int r = bpf_load(&request, &attribution->parts) ?: share_maps(attribution, cpus, accounts);

	if (r < 0)
		return r;
	if (has_notes)
		attribution->maps.notes =
			notes_new(attribution->parts.items + FIRST_PART_OF_NOTES,
				  attribution->events, cpus, attribution->maps.cpus);
	attribution->maps.globals->events = attribution->events;
	attribution->maps.globals->waiter_mask = waiters - 1;
	for (size_t cpu = 0; cpu < cpus; cpu++) {
		attribution->maps.cpus[cpu].own_account = ATTRIBUTION_ACCOUNTS + cpu;
		attribution->maps.cpus[cpu].first_slot = cpu * attribution->events;
	}
	return 0;
}

static int create(const char *object, size_t events, size_t cpus, uint32_t holders,
		  struct attribution **ret)
{
	struct attribution *attribution = xcalloc(1, sizeof(*attribution));
	int r;

	attribution->events = events;
	attribution->more_account_of = -1;
	attribution->page = (size_t)getpagesize();
	r = load(attribution, object, cpus, holders);
	if (r < 0)
		attribution_free(TAKE(attribution));
	*ret = attribution;
	return r;
}

int attribution_new(size_t events, size_t cpus, enum attribution_kind kind,
		    struct attribution **ret)
{
	uint32_t cgroups = kind == ATTRIBUTION_OF_CPUS ? 0 : FIRST_ACCOUNTS;

	/* Before Linux 5.15 that object does not load. */
	if (kind == ATTRIBUTION_WITH_NOTES && cpus <= NOTES_CPU_LIMIT &&
	    create("notes", events, cpus, cgroups, ret) == 0)
		return 0;
	return create("attribution", events, cpus, cgroups, ret);
}

int attribution_new_for_tasks(size_t cpus, struct attribution **ret)
{
	int r = create("task_attribution", 1, cpus, ATTRIBUTION_THREADS, ret);

	if (r == 0)
		(*ret)->maps.globals->follows_tasks = true;
	return r;
}

int attribution_add_accounts(struct attribution *attribution)
{
	uint32_t elements = FURTHER_ACCOUNTS +
			    howmany(FURTHER_ACCOUNTS * attribution->events, CHARGES_PER_ELEMENT);
	const struct bpf_request request = {
		.object = "more_accounts",
		.parts = { { "accounts", elements }, { "account_of", 0 } },
	};
	struct attribution_maps *maps = &attribution->maps;
	AUTO_DESCRIPTORS struct descriptors more = { 0 };
	int r = bpf_load(&request, &more);

	r = r ?: bpf_set_descriptor(part(attribution, MORE_ACCOUNTS), 0, more.items[0]);
	r = r ?: bpf_set_descriptor(part(attribution, MORE_ACCOUNT_OF), 0, more.items[1]);
	if (r < 0)
		return r;
	maps->more_accounts = bpf_share_array(&attribution->mappings, more.items[0], elements,
					      sizeof(struct account));
	if (!maps->more_accounts)
		return -errno;
	maps->more_charges = (struct charge *)(maps->more_accounts + FURTHER_ACCOUNTS);
	attribution->more_account_of = more.items[--more.count];
	maps->account_count = ATTRIBUTION_ACCOUNTS;
	return 0;
}

const struct attribution_maps *attribution_maps(const struct attribution *attribution)
{
	return &attribution->maps;
}

void attribution_free(struct attribution *attribution)
{
	if (!attribution)
		return;
	notes_free(attribution->maps.notes);
	bpf_unshare(&attribution->mappings);
	descriptors_close(&attribution->parts);
	close_descriptor(&attribution->more_account_of);
	free(attribution);
}

int attribution_settle_program(const struct attribution *attribution)
{
	return part(attribution, SETTLE);
}

/* The CPU's own timer may be in the middle of it. */
void attribution_settle(struct attribution *attribution, int cpu)
{
	while (bpf_run_on_cpu(attribution_settle_program(attribution), cpu, NULL, 0) > 0)
		sched_yield();
}

bool attribution_settle_if_idle(struct attribution *attribution, int cpu)
{
	return bpf_run_here(part(attribution, SETTLE_IF_IDLE), &(uint64_t){ (uint64_t)cpu }, 1) > 0;
}

/*
 * The program forgets its last reading of an empty slot and takes a first one of a new counter.
 * Running it between the steps keeps it from subtracting one counter from another.
 */
void attribution_set_counters(struct attribution *attribution, int cpu, const int *fds,
			      uint64_t changed, uint64_t taking_turns)
{
	struct attribution_cpu *state = &attribution->maps.cpus[cpu];
	uint32_t events = attribution->events, first = state->first_slot;
	int map = part(attribution, COUNTERS);
	uint64_t unread = 0;

	if (!state->counted && !fds)
		return;
	if (state->counted && fds && !changed)
		return;
	attribution_settle(attribution, cpu);
	for (uint32_t event = 0; event < events; event++)
		if (!fds || changed >> event & 1)
			bpf_element(BPF_MAP_DELETE_ELEM, map, &(uint32_t){ first + event }, NULL);
	attribution_settle(attribution, cpu);
	if (!fds) {
		__atomic_store_n(&state->counted, false, __ATOMIC_SEQ_CST);
		bpf_run_here(part(attribution, DRAIN), &(uint64_t){ (uint64_t)cpu }, 1);
		return;
	}
	state->taking_turns = taking_turns;
	for (uint32_t event = 0; event < events; event++)
		if (fds[event] == COUNTER_ABSENT)
			unread |= UINT64_C(1) << event;
		else if (fds[event] >= 0 && (!state->counted || changed >> event & 1))
			bpf_set_descriptor(map, first + event, fds[event]);
	if (!state->counted)
		state->since = state->primed = 0;
	state->unread = unread;
	__atomic_store_n(&state->counted, true, __ATOMIC_RELEASE);
	attribution_settle(attribution, cpu);
}

uint32_t attribution_find_account(const struct attribution *attribution, uint64_t cgroup)
{
	uint32_t account = ACCOUNT_ROOT;

	if (bpf_element(BPF_MAP_LOOKUP_ELEM, part(attribution, ACCOUNT_OF), &cgroup, &account) <
		    0 &&
	    attribution->more_account_of >= 0)
		bpf_element(BPF_MAP_LOOKUP_ELEM, attribution->more_account_of, &cgroup, &account);
	return account;
}

int attribution_set_account(struct attribution *attribution, uint64_t cgroup, uint32_t account)
{
	const int maps[] = { part(attribution, ACCOUNT_OF), attribution->more_account_of };
	int own = account == ACCOUNT_ROOT ? -1 : maps[account_needs_more_maps(account)];
	int r = account == ACCOUNT_ROOT ? 0
					: bpf_element(BPF_MAP_UPDATE_ELEM, own, &cgroup, &account);

	for (size_t i = 0; r == 0 && i < LENGTH(maps); i++)
		if (maps[i] >= 0 && maps[i] != own)
			bpf_element(BPF_MAP_DELETE_ELEM, maps[i], &cgroup, NULL);
	__atomic_add_fetch(&attribution->maps.globals->generation, 1, __ATOMIC_RELEASE);
	return r;
}

int attribution_notice_fd(const struct attribution *attribution)
{
	return part(attribution, NOTICES);
}

bool attribution_next_notice(struct attribution *attribution, struct cgroup_notice *ret)
{
	uint64_t *consumed = attribution->consumed;
	const uint64_t *produced = attribution->produced;

	if (*consumed == __atomic_load_n(produced, __ATOMIC_ACQUIRE))
		return false;

	const char *record =
		(const char *)produced + attribution->page + *consumed % ATTRIBUTION_RING_SIZE;
	uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return false;
	memcpy(ret, record + BPF_RINGBUF_HDR_SZ, MIN(length, sizeof(*ret)));
	__atomic_store_n(consumed, *consumed + roundup(BPF_RINGBUF_HDR_SZ + length, 8),
			 __ATOMIC_RELEASE);
	return true;
}
