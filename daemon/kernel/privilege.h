/* What the daemon may do, and giving up what it does not need. */
#pragma once

#include "base/macros.h"

struct privileges {
	bool perfmon;
	bool sys_admin;
	bool bpf;
	bool read_search;
	bool seccomp;
	bool user_namespace;
};

/* As they were at the first call: what the daemon gives up later, its helper keeps. */
struct privileges privileges_held(void);

/* Keeps only those of its capabilities that have a bit in `keep`, for good. Returns 0 or -errno. */
int privileges_drop(uint64_t keep);

/* The number in /proc/sys/kernel/`name`. */
int kernel_setting(const char *name, int fallback);
