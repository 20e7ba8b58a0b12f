/* Snapshots as JSON. Each call writes members of an object that is open. */
#pragma once

#include "base/json.h"
#include "daemon/snapshot/monitor.h"

/* `scratch` is memory to work in. `counts` adds what Measure has over Snapshot. */
void write_snapshot(struct text *out, struct snapshot *scratch, const struct monitor *monitor,
		    const struct window *window, enum level level, bool counts);
/* `path` has a leading slash and none at its end; "" is all of them. */
void write_cgroup_snapshot(struct text *out, struct snapshot *scratch,
			   const struct monitor *monitor, const struct window *window,
			   const char *path);

void write_events(struct text *out, const struct window *window);
void write_metrics(struct text *out, const struct plan *plan);
void write_host(struct text *out);
/* Nanoseconds as microseconds. */
void write_microseconds(struct text *out, const char *key, uint64_t time);
