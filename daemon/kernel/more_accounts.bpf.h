/* The maps of the accounts after FIRST_ACCOUNTS, which most machines never need. */
#pragma once

#include "daemon/kernel/attribution.bpf.h"
#include "daemon/kernel/types.bpf.h"

/* Their charges follow them in the same map, since giving the programs a map waits for RCU. */
struct accounts_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct account));
	__uint(max_entries, 1);
};

struct account_of_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u32));
	__uint(max_entries, ATTRIBUTION_CGROUPS);
};
