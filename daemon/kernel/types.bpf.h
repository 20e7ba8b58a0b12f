/* The members of the kernel's types that are used. Its own BTF supplies their offsets. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
	struct list_head *next;
};
struct kernfs_node {
	__u64 id;
};
struct cgroup_root {
	int hierarchy_id;
};
struct cgroup {
	int level;
	struct kernfs_node *kn;
	struct cgroup_root *root;
	struct cgroup *ancestors[];
};
struct css_set {
	struct cgroup *dfl_cgrp;
};
struct rq {
	__u64 clock;
	__u64 clock_task;
	__u64 clock_pelt;
	unsigned long lost_idle_time;
	__u64 prev_steal_time;
	__u64 nr_switches;
	unsigned int nr_running;
	int cpu;
	struct list_head cfs_tasks;
};
struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self;
	__u64 throttled_clock_self_time;
};
struct sched_entity {
	struct list_head group_node;
	struct cfs_rq *cfs_rq;
};
struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
};
struct task_struct {
	int pid;
	_Bool throttled; /* from 6.18 on, where a quota stops tasks one by one */
	__u64 start_time;
	struct sched_entity se;
	struct sched_info sched_info;
	struct css_set *cgroups;
};
struct perf_event {
	enum perf_event_state {
		PERF_EVENT_STATE_ACTIVE = 1
	} state;
	struct {
		long value;
	} count;
};
struct bpf_event_entry {
	struct perf_event *event;
};
struct bpf_map {
	__u32 max_entries;
};
struct bpf_array {
	struct bpf_map map;
	void *ptrs[];
};

/* libbpf ignores what follows three underscores. */
struct cgroup___before_6_1 {
	int level;
	__u64 ancestor_ids[];
};
struct cfs_rq___before_5_19 {
	__u64 throttled_clock_task;
	__u64 throttled_clock_task_time;
};
#pragma clang attribute pop

#define HAS(type, member) bpf_core_field_exists(((struct type *)0)->member)

/* A tracepoint's arguments may be followed directly. Other pointers need a helper's call. */
#define READ(direct, pointer, member) \
	((direct) ? (pointer)->member : BPF_CORE_READ(pointer, member))

/* The verifier checks a global function once, however often it is called. It takes only numbers. */
#define GLOBAL __attribute__((noinline))

static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

#define MAP(name, kind, flags, key_bytes, value_bytes, entries) \
	struct {                                                \
		__uint(type, BPF_MAP_TYPE_##kind);              \
		__uint(map_flags, flags);                       \
		__uint(key_size, key_bytes);                    \
		__uint(value_size, value_bytes);                \
		__uint(max_entries, entries);                   \
	} name SEC(".maps")

#define UNUSED __attribute__((unused))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* How much later `time` is than `earlier`, or 0. */
static __always_inline __u64 time_after(__u64 time, __u64 earlier)
{
	return (__s64)(time - earlier) > 0 ? time - earlier : 0;
}
