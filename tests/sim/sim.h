/*
 * A simulated kernel behind daemon/kernel/, for what no test machine has. The daemon linked with
 * it reads a scenario from the file $PMCMON_SCENARIO, again whenever that changes. A line is one
 * of:
 *
 *   sysfs DIR                       the machine, as for --sysfs
 *   counters N                      general counters of each PMU (4)
 *   fixed                           cycles, instructions, ref-cycles and slots need none
 *   stolen N [CPUS]                 others have pinned this many, as the NMI watchdog does one
 *   rate TYPE CONFIG N [CPUS]       events a second on each CPU (clocks: 1e9, others: 1e6)
 *   share TYPE CONFIG X [CPUS]      a group with this event runs this part of the time
 *   refuse TYPE CONFIG ERRNO [CPUS] opening it fails
 *   offline CPUS                    their events die, as in a hotplug
 *   load N [CPUS]                   multiplies all rates but the clocks'
 *   self N                          what an event on the calling thread reads
 *   descriptors N                   stands in for the limit
 *   no_bpf                          batches are refused
 *   fail_call N, fail_allocation N  the Nth one fails, and standard error says so
 *
 * TYPE and CONFIG are the attributes', or "*". A later line beats an earlier one.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/machine/machine.h"

enum rule_kind {
	RULE_RATE,
	RULE_SHARE,
	RULE_REFUSE,
	RULE_STOLEN,
	RULE_LOAD
};

struct rule {
	enum rule_kind kind;
	int64_t type; /* -1 for any */
	bool any_config;
	uint64_t config;
	double value;
	struct cpuset cpus;
};

struct scenario {
	char sysfs[256];
	unsigned counters;
	bool fixed;
	bool no_bpf;
	struct cpuset offline;
	uint64_t self;
	uint64_t descriptors;
	uint64_t fail_call;
	uint64_t fail_allocation;
	size_t rule_count;
	struct rule rules[512];
};

extern struct scenario scenario;

/* scenario.c */
void scenario_parse(const char *text);
/* The file's text if it changed since the last call, else NULL. */
const char *scenario_poll(void);
/* `attr` is NULL for a rule that is about a CPU alone. */
double scenario_value(enum rule_kind kind, const struct perf_event_attr *attr, int cpu,
		      double otherwise);
bool scenario_fails_call(void);

/* kernel.c, for a test that links it. The first sim_advance() stops the real clock for good. */
void sim_set_scenario(const char *text);
void sim_advance(uint64_t duration);
/* Before a scenario with another `sysfs`, once all is closed. */
void sim_forget_machine(void);
size_t sim_open_count(void);
size_t sim_hardware_count(void);
