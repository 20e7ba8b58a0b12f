#include "daemon/kernel/attribution.h"

#include "base/memory.h"
#include "daemon/kernel/bpf.h"

#include <daemon/kernel/attribution.skel.h>

enum {
	CPUS,
	CHARGES,
	CONSUMED,
	PRODUCED,
	MAPPING_COUNT
};

struct attribution {
	struct attribution_bpf *bpf;
	size_t events;
	size_t page;
	struct mapping {
		void *memory;
		size_t size;
	} mappings[MAPPING_COUNT];
};

static int share(struct attribution *attribution, int mapping, const struct bpf_map_desc *map,
		 size_t size, size_t offset)
{
	int protection = mapping == PRODUCED ? PROT_READ : PROT_READ | PROT_WRITE;
	void *memory = bpf_share(map->map_fd, size, protection, offset);

	attribution->mappings[mapping] = (struct mapping){ memory, size };
	return memory ? 0 : -errno;
}

static int attach(struct attribution_bpf *bpf)
{
	if (attribution_bpf__on_switch__attach(bpf) < 0 ||
	    attribution_bpf__on_move__attach(bpf) < 0 ||
	    attribution_bpf__on_mkdir__attach(bpf) < 0 ||
	    attribution_bpf__on_rmdir__attach(bpf) < 0)
		return -errno;
	return 0;
}

static int load(struct attribution *attribution, size_t cpus)
{
	struct attribution_bpf *bpf = attribution->bpf = xcalloc(1, sizeof(*bpf));
	size_t charges = ATTRIBUTION_ACCOUNTS * (attribution->events + 1), page = attribution->page;
	int r;

	bpf->ctx.sz = offsetof(struct attribution_bpf, links);
	bpf->maps.counters.max_entries = cpus * attribution->events;
	bpf->maps.cpus.max_entries = cpus;
	bpf->maps.charges.max_entries = charges;
	r = bpf_load_result(attribution_bpf__load(bpf));
	r = r
		    ?: share(attribution, CPUS, &bpf->maps.cpus,
			     cpus * sizeof(struct attribution_cpu), 0);
	r = r
		    ?: share(attribution, CHARGES, &bpf->maps.charges,
			     charges * sizeof(struct charge), 0);
	r = r ?: share(attribution, CONSUMED, &bpf->maps.notices, page, 0);
	/* The data is mapped twice over, so that a record never wraps. */
	r = r
		    ?: share(attribution, PRODUCED, &bpf->maps.notices,
			     page + 2 * ATTRIBUTION_RING_SIZE, page);
	for (uint32_t account = 1; r == 0 && account < ATTRIBUTION_ACCOUNTS; account++)
		r = bpf_element(BPF_MAP_UPDATE_ELEM, bpf->maps.free_accounts.map_fd, NULL,
				&account);
	return r ?: attach(bpf);
}

int attribution_new(size_t events, size_t cpus, struct attribution **ret)
{
	struct attribution *attribution = xcalloc(1, sizeof(*attribution));
	int r;

	attribution->events = events;
	attribution->page = (size_t)getpagesize();
	r = load(attribution, cpus);
	if (r < 0)
		attribution_free(TAKE(attribution));
	*ret = attribution;
	return r;
}

void attribution_free(struct attribution *attribution)
{
	if (!attribution)
		return;
	for (size_t i = 0; i < MAPPING_COUNT; i++)
		if (attribution->mappings[i].memory)
			munmap(attribution->mappings[i].memory, attribution->mappings[i].size);
	attribution_bpf__destroy(attribution->bpf);
	free(attribution);
}

int attribution_settle_program(const struct attribution *attribution)
{
	return attribution->bpf->progs.settle.prog_fd;
}

void attribution_settle(struct attribution *attribution, int cpu)
{
	bpf_run_on_cpu(attribution_settle_program(attribution), cpu, NULL, 0);
}

/*
 * The program forgets its last reading of an empty slot and takes a first one of a new counter.
 * Running it between the steps so keeps it from subtracting one counter from another.
 */
void attribution_set_counters(struct attribution *attribution, int cpu, const int *fds,
			      uint64_t changed)
{
	struct attribution_cpu *state =
		(struct attribution_cpu *)attribution->mappings[CPUS].memory + cpu;
	uint32_t events = attribution->events, first = (uint32_t)cpu * events;
	int map = attribution->bpf->maps.counters.map_fd;
	uint64_t unread = 0;

	if (state->events == 0 ? !fds : fds && !changed)
		return;
	attribution_settle(attribution, cpu);
	for (uint32_t event = 0; event < events; event++)
		if (!fds || changed >> event & 1)
			bpf_element(BPF_MAP_DELETE_ELEM, map, &(uint32_t){ first + event }, NULL);
	attribution_settle(attribution, cpu);
	if (!fds) {
		state->events = 0;
		return;
	}
	for (uint32_t event = 0; event < events; event++)
		if (fds[event] == COUNTER_ABSENT)
			unread |= UINT64_C(1) << event;
		else if (fds[event] >= 0 && (state->events == 0 || changed >> event & 1))
			bpf_set_descriptor(map, first + event, fds[event]);
	if (state->events == 0)
		state->since = state->primed = 0;
	state->first_slot = first;
	state->unread = unread;
	__atomic_store_n(&state->events, events, __ATOMIC_RELEASE);
	attribution_settle(attribution, cpu);
}

uint32_t attribution_find_account(const struct attribution *attribution, uint64_t cgroup)
{
	uint32_t account = 0;

	bpf_element(BPF_MAP_LOOKUP_ELEM, attribution->bpf->maps.accounts.map_fd, &cgroup, &account);
	return account;
}

uint32_t attribution_open_account(struct attribution *attribution, uint64_t cgroup)
{
	int accounts = attribution->bpf->maps.accounts.map_fd;
	int unused = attribution->bpf->maps.free_accounts.map_fd;
	uint32_t account = 0;

	if (bpf_element(BPF_MAP_LOOKUP_AND_DELETE_ELEM, unused, NULL, &account) < 0)
		return attribution_find_account(attribution, cgroup);
	if (BPF_COMMAND(BPF_MAP_UPDATE_ELEM, attr.map_fd = (uint32_t)accounts,
			attr.key = (uintptr_t)&cgroup, attr.value = (uintptr_t)&account,
			attr.flags = BPF_NOEXIST) == 0)
		return account;
	bpf_element(BPF_MAP_UPDATE_ELEM, unused, NULL, &account);
	return attribution_find_account(attribution, cgroup);
}

static struct charge *charges_of(const struct attribution *attribution, uint32_t account)
{
	return (struct charge *)attribution->mappings[CHARGES].memory +
	       account * (attribution->events + 1);
}

const struct charge *attribution_charges(const struct attribution *attribution, uint32_t account)
{
	return charges_of(attribution, account);
}

void attribution_close_account(struct attribution *attribution, uint64_t cgroup, uint32_t account)
{
	bpf_element(BPF_MAP_DELETE_ELEM, attribution->bpf->maps.accounts.map_fd, &cgroup, NULL);
	memset(charges_of(attribution, account), 0,
	       (attribution->events + 1) * sizeof(struct charge));
	bpf_element(BPF_MAP_UPDATE_ELEM, attribution->bpf->maps.free_accounts.map_fd, NULL,
		    &account);
}

int attribution_notice_fd(const struct attribution *attribution)
{
	return attribution->bpf->maps.notices.map_fd;
}

bool attribution_next_notice(struct attribution *attribution, struct cgroup_notice *ret)
{
	uint64_t *consumed = attribution->mappings[CONSUMED].memory;
	const uint64_t *produced = attribution->mappings[PRODUCED].memory;

	if (*consumed == __atomic_load_n(produced, __ATOMIC_ACQUIRE))
		return false;

	const char *record =
		(const char *)produced + attribution->page + *consumed % ATTRIBUTION_RING_SIZE;
	uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return false;
	memcpy(ret, record + BPF_RINGBUF_HDR_SZ, sizeof(*ret));
	__atomic_store_n(consumed, *consumed + roundup(BPF_RINGBUF_HDR_SZ + length, 8),
			 __ATOMIC_RELEASE);
	return true;
}

uint64_t attribution_lost_notices(const struct attribution *attribution)
{
	return ((const struct attribution_cpu *)attribution->mappings[CPUS].memory)->lost_notices;
}
