#include "daemon/collect/cgroup/pool.h"

#include "base/duration.h"
#include "base/log.h"
#include "daemon/kernel/kernel.h"

enum {
	FIRST_SPARES = 1024,	/* while there are only FIRST_ACCOUNTS */
	KEPT_FROM_SPARES = 256, /* once there are all, for cgroups that a scan finds */
};

size_t account_pool_count(const struct account_pool *pool)
{
	return pool->given - pool->taken;
}

void account_pool_put(struct account_pool *pool, uint16_t account)
{
	pool->queue[pool->given++ % ATTRIBUTION_ACCOUNTS] = account;
}

static bool has_grown(const struct account_pool *pool)
{
	return attribution_maps(pool->attribution)->account_count == ATTRIBUTION_ACCOUNTS;
}

static void grow(struct account_pool *pool)
{
	if (has_grown(pool) || kernel_now() < pool->grows_from)
		return;

	int r = attribution_add_accounts(pool->attribution);

	if (r < 0) {
		if (pool->grows_from == 0)
			log_warning("cannot make room for more cgroups, and will keep trying: %s",
				    strerror(-r));
		pool->grows_from = kernel_now() + SECOND;
		return;
	}
	for (unsigned account = FIRST_ACCOUNTS; account < ATTRIBUTION_ACCOUNTS; account++)
		account_pool_put(pool, (uint16_t)account);
}

static bool has_more_than(struct account_pool *pool, size_t count)
{
	if (account_pool_count(pool) <= count)
		grow(pool);
	return account_pool_count(pool) > count;
}

uint16_t account_pool_take(struct account_pool *pool)
{
	if (!has_more_than(pool, 0))
		return ACCOUNT_ROOT;
	return pool->queue[pool->taken++ % ATTRIBUTION_ACCOUNTS];
}

static bool lacks_spares(const struct account_pool *pool, const struct attribution_globals *globals)
{
	uint64_t taken = __atomic_load_n(&globals->spares_taken, __ATOMIC_ACQUIRE);

	return globals->spares_given - taken <
	       (has_grown(pool) ? ATTRIBUTION_SPARES : FIRST_SPARES);
}

void account_pool_give_spares(struct account_pool *pool)
{
	struct attribution_globals *globals = attribution_maps(pool->attribution)->globals;

	while (has_more_than(pool, has_grown(pool) ? KEPT_FROM_SPARES : 0) &&
	       lacks_spares(pool, globals)) {
		uint64_t given = globals->spares_given;

		globals->spares[given % ATTRIBUTION_SPARES] = account_pool_take(pool);
		__atomic_store_n(&globals->spares_given, given + 1, __ATOMIC_RELEASE);
	}
}

void account_pool_init(struct account_pool *pool, struct attribution *attribution)
{
	pool->attribution = attribution;
	for (unsigned account = ACCOUNT_FIRST_FREE; account < FIRST_ACCOUNTS; account++)
		account_pool_put(pool, (uint16_t)account);
	account_pool_give_spares(pool);
}
