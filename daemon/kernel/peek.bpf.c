/* Peeks at a run of counters. It is never attached to anything. */
#include "daemon/kernel/peek_slot.bpf.h"

MAP(counters, PERF_EVENT_ARRAY, BPF_F_PRESERVE_ELEMS, sizeof(__u32), sizeof(int), 1);
MAP(counts, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(__u64), 1);

enum {
	AT_ONCE = 16
};

/* Most of the time goes to cache misses. In separate loops, those of several slots overlap. */
GLOBAL int peek_slots(__u64 map, __u32 first, __u64 count)
{
	const struct bpf_event_entry *entries[AT_ONCE] = { 0 };
	const struct perf_event *events[AT_ONCE];
	int states[AT_ONCE];

	read_slots(entries, map, first, MIN(count, AT_ONCE));
	for (__u32 i = 0; i < AT_ONCE; i++) {
		const struct bpf_event_entry *entry = entries[i];

		events[i] = BPF_CORE_READ(entry, event);
	}
	for (__u32 i = 0; i < AT_ONCE; i++) {
		const struct perf_event *event = events[i];

		states[i] = BPF_CORE_READ(event, state);
	}
	for (__u32 i = 0; i < AT_ONCE && i < count; i++) {
		__u32 slot = first + i;
		__u64 *peeked = bpf_map_lookup_elem(&counts, &slot);

		if (peeked)
			*peeked = peek_at(events[i], states[i]);
	}
	return 0;
}

SEC("raw_tp/none")
int peek(struct bpf_raw_tracepoint_args *call)
{
	__u64 map = address_of(&counters), first = call->args[0], count = call->args[1];
	/* The caller sized the maps, and must not get a look at what follows the array. */
	__u32 slots = BPF_CORE_READ((const struct bpf_array *)map, map.max_entries);

	count = first < slots ? MIN(count, slots - first) : 0;
	for (__u32 step = 0; step < PEEK_RUN && step < count; step += AT_ONCE)
		peek_slots(map, first + step, count - step);
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
