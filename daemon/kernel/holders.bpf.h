/* Part of attribution.bpf.c: the cgroups and tasks that hold accounts, as they come and go. */
#pragma once

#include "daemon/kernel/accounts.bpf.h"

MAP(notices, RINGBUF, 0, 0, 0, ATTRIBUTION_RING_SIZE);

/* The kernel fires the cgroups' tracepoints under one lock. */
MAP(draft_notice, ARRAY, 0, sizeof(__u32), sizeof(struct cgroup_notice), 1);

/* How far the cgroup lies below the daemon's root, or 0 if it is not to hear of it. */
GLOBAL int depth_below_root(__u64 address)
{
	const struct cgroup *cgroup = (void *)address;
	int level = BPF_CORE_READ(cgroup, level);

	if (!globals.root || BPF_CORE_READ(cgroup, root, hierarchy_id) != 0)
		return 0;
	for (int above = 0; above < LEVELS_SEARCHED && above < level; above++)
		if (ancestor_id(address, above) == globals.root)
			return level - above;
	return 0;
}

static __always_inline void *holders_of(__u32 account)
{
	return account_needs_more_maps(account) ? find_in(&more_account_of, 0) : &account_of;
}

GLOBAL int add_holder(__u64 cgroup, __u32 account)
{
	void *map = holders_of(account);

	return map ? bpf_map_update_elem(map, &cgroup, &account, BPF_NOEXIST) : -1;
}

GLOBAL int remove_holder(__u64 cgroup, __u32 account)
{
	void *map = holders_of(account);

	return map ? bpf_map_delete_elem(map, &cgroup) : -1;
}

/* The account opens here, so that a cgroup that goes before the daemon wakes is still counted. */
SEC("raw_tp/cgroup_mkdir")
int on_mkdir(struct bpf_raw_tracepoint_args *call)
{
	__u64 address = call->args[0], id = BPF_CORE_READ((const struct cgroup *)address, kn, id);
	__u32 zero = 0, depth = depth_below_root(address), account = ACCOUNT_ROOT;
	struct cgroup_notice *notice = bpf_map_lookup_elem(&draft_notice, &zero);

	if (!notice || depth == 0)
		return 0;

	__u64 place = globals.spares_taken % ATTRIBUTION_SPARES;
	__u64 length = bpf_probe_read_kernel_str(notice->path, sizeof(notice->path),
						 (void *)call->args[1]);

	__asm__ volatile("" : "+r"(place));
	if (length > sizeof(notice->path) || place >= ATTRIBUTION_SPARES)
		return 0;
	notice->id = id;
	notice->depth = depth;
	notice->ancestor_account = search_account(address);
	if (globals.spares_taken != globals.spares_given && account_of_cgroup(id) == ACCOUNT_ROOT)
		account = globals.spares[place];
	if (account != ACCOUNT_ROOT && add_holder(id, account) < 0)
		account = ACCOUNT_ROOT;
	notice->account = account;
	if (bpf_ringbuf_output(&notices, notice,
			       __builtin_offsetof(struct cgroup_notice, path) + length, 0) == 0) {
		globals.spares_taken += account != ACCOUNT_ROOT;
		return 0;
	}
	if (account != ACCOUNT_ROOT)
		remove_holder(id, account);
	globals.lost_cgroups++;
	globals.lost_notices++;
	return 0;
}

SEC("raw_tp/cgroup_rmdir")
int on_rmdir(struct bpf_raw_tracepoint_args *call)
{
	__u64 address = call->args[0];
	__u64 notice[2] = { BPF_CORE_READ((const struct cgroup *)address, kn, id), 0 };

	if (depth_below_root(address) > 0 &&
	    bpf_ringbuf_output(&notices, notice, sizeof(notice), 0) < 0)
		globals.lost_notices++;
	return 0;
}

/* These two are attached only where tasks are followed. A child has its parent's account. */
SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *call)
{
	__u32 account =
		account_of_thread(BPF_CORE_READ((const struct task_struct *)call->args[0], pid));
	__u64 child = BPF_CORE_READ((const struct task_struct *)call->args[1], pid);

	if (account != ACCOUNT_ROOT &&
	    bpf_map_update_elem(&account_of, &child, &account, BPF_ANY) < 0)
		globals.lost_tasks++;
	return 0;
}

SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args *call)
{
	__u64 id = BPF_CORE_READ((const struct task_struct *)call->args[0], pid);

	bpf_map_delete_elem(&account_of, &id);
	return 0;
}
