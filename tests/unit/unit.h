/* cmocka, with the headers that it needs first. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The project's fail() takes the name. */
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), _fail(__FILE__, __LINE__))

#define assert_near(value, expected, tolerance)                                       \
	do {                                                                          \
		if (!(fabs((double)(value) - (double)(expected)) <= (tolerance)))     \
			fail_msg("%s is %.17g, not %.17g\n", #value, (double)(value), \
				 (double)(expected));                                 \
	} while (0)

/* SplitMix64: seeded, so that a property test fails the same way every time. */
static inline uint64_t random_next(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}
