/*
 * Side-band records for what was there before a recording began, which the kernel never tells.
 * pmcctl writes them because the daemon may not read other users' mappings.
 */
#pragma once

#include "base/text.h"

enum existing {
	EXISTING_NAMES = 1 << 0,
	EXISTING_MAPPINGS = 1 << 1,
	EXISTING_CGROUPS = 1 << 2,
	EXISTING_ALL = EXISTING_NAMES | EXISTING_MAPPINGS | EXISTING_CGROUPS,
};

/* Returns how many processes' mappings this user may not read. */
size_t existing_describe(enum existing wanted, struct text *out);
