/* The accounts that no cgroup has. Some are spares, which the kernel gives to new cgroups. */
#pragma once

#include "daemon/kernel/attribution.h"

/* A queue, so that an account rests before it stands for another cgroup. */
struct account_pool {
	struct attribution *attribution;
	uint64_t grows_from; /* the kernel_now() before which it does not try to */
	size_t taken, given;
	uint16_t queue[ATTRIBUTION_ACCOUNTS];
};

void account_pool_init(struct account_pool *pool, struct attribution *attribution);
/* Without the spares. */
size_t account_pool_count(const struct account_pool *pool);
/* Returns ACCOUNT_ROOT if there is none. */
uint16_t account_pool_take(struct account_pool *pool);
void account_pool_put(struct account_pool *pool, uint16_t account);
/* Replaces the spares that the kernel has taken. */
void account_pool_give_spares(struct account_pool *pool);
