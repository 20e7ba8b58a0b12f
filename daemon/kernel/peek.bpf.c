/* Peeks at a run of counters. It is never attached to anything. */
#include "daemon/kernel/peek_slot.bpf.h"

MAP(counters, PERF_EVENT_ARRAY, BPF_F_PRESERVE_ELEMS, sizeof(__u32), sizeof(int), 1);
MAP(counts, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(__u64), 1);

GLOBAL int peek_slot(__u64 map, __u32 slot)
{
	__u64 *count = bpf_map_lookup_elem(&counts, &slot);

	if (count)
		*count = peek_at_slot(map, slot);
	return 0;
}

SEC("raw_tp/none")
int peek(struct bpf_raw_tracepoint_args *call)
{
	__u64 map = address_of(&counters), first = call->args[0], count = call->args[1];
	/* The caller sized the maps, and must not get a look at what follows the array. */
	__u32 slots = BPF_CORE_READ((const struct bpf_array *)map, map.max_entries);

	for (__u32 step = 0; step < PEEK_RUN && step < count && first + step < slots; step++)
		peek_slot(map, first + step);
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
