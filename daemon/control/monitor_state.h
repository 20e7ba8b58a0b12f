/* A monitor's members, for this folder and the tests. */
#pragma once

#include <sys/queue.h>

#include "daemon/collect/counters.h"
#include "daemon/control/monitor.h"
#include "daemon/control/ticker.h"
#include "daemon/query/recorder.h"
#include "daemon/store/recent.h"

/*
 * A caller without privilege can subtract any two totals that it learns, be it from a reading, a
 * rate or the history. So all of those come from one sequence of frames, min_interval apart.
 */
struct shared_frames {
	const struct frame *latest;
	struct recent recent;
	bool outdated; /* by a reload, pause or hotplug, which should show at once */
	uint64_t last_scrape;
	uint64_t next_scrape; /* predicted from the last two */
};

struct monitor {
	struct monitor *parent;
	LIST_HEAD(, monitor) children;
	LIST_ENTRY(monitor) sibling;
	const char *sysfs;
	const char *cpuinfo;
	struct config *config;
	struct machine *machine;
	struct plan *plan;
	struct counters counters;
	struct event *repair; /* plans again from the loop, once a sweep has found a need to */
	uint64_t started;     /* CLOCK_BOOTTIME */
	bool is_service;
	bool paused;
	bool failing; /* the last attempt to plan again failed */

	struct ticker ticker;
	bool tick_pending; /* the next shared frame ends a tick of the history */
	struct recent recent;
	struct shared_frames shared;
	struct recorder recorder;
};

/* pacing.c */
void pacing_follow_plan(struct monitor *monitor);
/* Sweeps, and has the loop repair what that finds broken. */
void pacing_sweep(struct monitor *monitor);
void pacing_stop(struct monitor *monitor);
