/* What the daemon itself uses. */
#pragma once

#include "base/macros.h"

struct cost {
	uint64_t cpu_time;
	uint64_t resident_bytes;
	uint64_t virtual_bytes;
	uint64_t descriptors;
	uint64_t descriptor_limit;
};

/* Keeps two files of /proc open, which makes it cheap enough for every scrape. */
struct cost cost_measure(void);
