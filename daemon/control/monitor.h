/*
 * A configuration at work. Start, reload, hotplug and pause are one operation: plan again, then
 * reconcile. Those who read it get frames, and never a counter. A caller's own events get a monitor
 * of their own, which follows its parent through hotplug and pause.
 */
#pragma once

#include <event2/event.h>

#include "daemon/config/config.h"
#include "daemon/config/target.h"
#include "daemon/machine/machine.h"
#include "daemon/query/query.h"
#include "daemon/store/history.h"

struct monitor;
struct plan;

/* `sysfs` and `cpuinfo` are as for machine_read(). Nothing is counted until it is configured. */
struct monitor *monitor_new(struct event_base *loop, const char *sysfs, const char *cpuinfo);
struct monitor *monitor_new_child(struct monitor *parent);
void monitor_free(struct monitor *monitor);
/* Has it tick, and log what cannot be counted. `still_working` is called during a long replan. */
void monitor_run_as_service(struct monitor *monitor, void (*still_working)(void));

/*
 * Takes over `config`. Returns 0, -EINVAL if it is refused, or -EIO if the machine cannot be read;
 * the running configuration then stays. A reload that would count nothing is refused.
 */
int monitor_configure(struct monitor *monitor, struct config *config, struct error *error);
/*
 * Has a child count that target in place of the machine, from its configuration on. One that has
 * counted tasks can be given others, and its totals go on. Returns 0 or -errno.
 */
int monitor_set_target(struct monitor *monitor, const struct target *target, struct error *error);
enum target_kind monitor_target_kind(const struct monitor *monitor);
/* Looks at the machine again, after a CPU came or went or the machine woke. */
void monitor_rescan(struct monitor *monitor);
/* Once this returns 0 with `paused`, no hardware counter is held, not even by a recording. */
int monitor_pause(struct monitor *monitor, bool paused);

/* These are valid until the next replan, which happens only from the loop. */
const struct config *monitor_config(const struct monitor *monitor);
const struct machine *monitor_machine(const struct monitor *monitor);
const struct plan *monitor_plan(const struct monitor *monitor);

struct monitor_status {
	bool useful; /* something is being counted, or will be after a pause */
	bool paused;
	bool excludes_guests; /* hardware events do not count while a virtual machine runs */
	bool reads_by_bpf;
	size_t cpus;
	size_t groups;
	size_t counters;
	size_t hardware_counters; /* the most of a core PMU's that it asks for on one CPU */
	uint64_t uptime;
};

struct monitor_status monitor_status(const struct monitor *monitor);

/* pacing.c. A frame is lent until the next sweep; frame_hold() keeps it. */

/* Takes in the ticks that the kernel has noted, as sweeps. Reading and waiting do so too. */
void monitor_catch_up(struct monitor *monitor);
/* The background sweep. */
void monitor_tick(struct monitor *monitor);
/* Before a stop: gives the history the time since the last tick. */
void monitor_end_last_tick(struct monitor *monitor);
/* The last sweep's frame, for its schemas. */
const struct frame *monitor_latest(const struct monitor *monitor);
/* A window of a second or two. A privileged caller's ends at most `max_age` ago. */
struct window monitor_read(struct monitor *monitor, struct caller caller, uint64_t max_age);
/* The caller will read again, `delay` or more from now, and wants a value for every event. */
void monitor_expect_reading(struct monitor *monitor, struct caller caller, uint64_t delay);
/* The shared frame. Ticks keep out of the way of a scraper that comes regularly. */
const struct frame *monitor_scrape(struct monitor *monitor);
/* How long the caller must wait for a frame from `since` or later, which is a kernel_now(). */
uint64_t monitor_wait(struct monitor *monitor, struct caller caller, uint64_t since);
/* The clock that frames' times are on. */
uint64_t monitor_now(void);
const struct history *monitor_history(struct monitor *monitor);
/* Before it is configured. The store must outlive the monitor. */
void monitor_set_store(struct monitor *monitor, struct store *store);
