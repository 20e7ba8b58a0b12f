/*
 * The helper process. It keeps CAP_SYS_ADMIN, which Debian and Ubuntu want for perf_event_open,
 * and CAP_DAC_READ_SEARCH for tracefs, so that the process that parses requests can give them up.
 * All it does is open descriptors and hand them over.
 */
#pragma once

#include <linux/perf_event.h>

/* Forks the helper if there is anything for it to keep. Returns 0 or -errno. */
int helper_start(void);
void helper_stop(void);

/*
 * Each opens something here or, if that is refused, in the helper. They return a descriptor or
 * -errno. `pid` is -1, or 0 for the calling thread.
 */
int helper_open_event(const struct perf_event_attr *attr, int pid, int cpu, int leader);
int helper_open_tracefs(const char *path);
