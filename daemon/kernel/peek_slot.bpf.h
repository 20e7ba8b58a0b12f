/*
 * A software event or tracepoint keeps its count in memory, so any CPU can load it. read() would
 * interrupt the event's own CPU all the same, and bpf_perf_event_read_value() works only there.
 */
#pragma once

#include "daemon/kernel/peek.bpf.h"
#include "daemon/kernel/types.bpf.h"

/* `map` is the address of an array of perf events, which takes no other kind and keeps them. */
static __always_inline void read_slots(const struct bpf_event_entry **entries, __u64 map,
				       __u32 first, __u64 count)
{
	const struct bpf_array *array = (void *)map;

	bpf_probe_read_kernel(entries, count * 8, (char *)&array->ptrs + first * 8ULL);
}

/* For an empty slot, the reads that lead to `state` fail and give zero, which is not active. */
static __always_inline __u64 peek_at(const struct perf_event *event, int state)
{
	__u64 count = PEEK_INACTIVE;

	if (state == PERF_EVENT_STATE_ACTIVE)
		bpf_core_read(&count, sizeof(count), &event->count);
	return count;
}
