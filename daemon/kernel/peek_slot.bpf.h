/*
 * A software event or tracepoint keeps its count in memory, so any CPU can load it. read() would
 * interrupt the event's own CPU all the same, and bpf_perf_event_read_value() works only there.
 */
#pragma once

#include "daemon/kernel/peek.bpf.h"
#include "daemon/kernel/types.bpf.h"

/* `map` is the address of an array of perf events, which takes no other kind and keeps them. */
static __always_inline const struct perf_event *event_in_slot(__u64 map, __u32 slot)
{
	const struct bpf_array *array = (void *)map;
	const struct bpf_event_entry *entry = 0;

	bpf_probe_read_kernel(&entry, 8, (char *)&array->ptrs + slot * 8ULL);
	return BPF_CORE_READ(entry, event);
}

static __always_inline __u64 peek_at(const struct perf_event *event)
{
	__u64 count = PEEK_INACTIVE;

	if (event && BPF_CORE_READ(event, state) == PERF_EVENT_STATE_ACTIVE)
		bpf_core_read(&count, sizeof(count), &event->count);
	return count;
}
