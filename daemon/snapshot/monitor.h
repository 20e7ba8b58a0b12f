/*
 * A configuration at work: its plan, counters, marks and history. Start, reload, hotplug and pause
 * are one operation here: plan again, then reconcile. A caller's own events get a monitor of their
 * own, which follows its parent through hotplug and pause.
 */
#pragma once

#include "daemon/snapshot/history.h"

enum {
	RECENT_MARKS = 3
};

/* Others only read it, but for `logs` and `counters.still_working`. */
struct monitor {
	struct monitor *parent;
	LIST_HEAD(, monitor) children;
	LIST_ENTRY(monitor) sibling;
	const char *sysfs;
	const char *cpuinfo;
	struct config *config;
	struct machine *machine;
	struct plan *plan;
	uint64_t plans; /* how many it has had */
	bool paused;
	bool logs;	  /* what cannot be counted */
	bool failing;	  /* the last attempt to plan again failed */
	uint64_t started; /* wall time */
	struct counters counters;
	struct mark *recent[RECENT_MARKS]; /* newest first */
	struct window shared;		   /* what callers without privilege see */
	uint64_t shared_readings;	   /* how often that has changed */
	struct history history;
};

/* `sysfs` and `cpuinfo` are as for machine_read(). Nothing is counted until it is configured. */
struct monitor *monitor_new(struct event_base *loop, const char *sysfs, const char *cpuinfo);
struct monitor *monitor_new_child(struct monitor *parent);
void monitor_free(struct monitor *monitor);

/*
 * Takes over `config`. Returns 0, -EINVAL if it is refused, or -EIO if the machine cannot be read;
 * the running configuration then stays. A reload that would count nothing is refused.
 */
int monitor_configure(struct monitor *monitor, struct config *config, struct error *error);
/* Looks at the machine again, after a CPU came or went or the machine woke. */
void monitor_rescan(struct monitor *monitor);
/* Once this returns 0 with `paused`, no hardware counter is held. */
int monitor_pause(struct monitor *monitor, bool paused);
/* Whether anything is being counted, or will be after a pause. */
bool monitor_is_useful(const struct monitor *monitor);

/* The background sweep. */
void monitor_tick(struct monitor *monitor);
/*
 * A window that ends at a sweep at most `max_age` old. This and the next may plan again, and lend
 * their marks only until the next sweep.
 */
struct window monitor_read(struct monitor *monitor, uint64_t max_age);
/* The reading that callers without privilege share. */
struct window monitor_read_shared(struct monitor *monitor);
/* How long until that one may be renewed. */
uint64_t monitor_shared_wait(const struct monitor *monitor);
