/* Replies of Status, Reload, Pause and Resume, decoded. Each has some of the members of Status. */
#pragma once

#include "client/connection.h"
#include "client/reply/item.h"

struct held_lease {
	const char *name; /* or NULL */
	double pid;
	double since_usec, until_usec;
};

/* It lives in the reply's arena. A missing number is NaN, and a missing string "". */
struct daemon_status {
	const char *version, *host, *cpu_model;
	const char *cpus, *left_out;
	const char *listen, *export_level;
	string_array files, profiles, notes;
	double pid, uptime, interval;
	double packages, groups, counters, hardware_counters;
	bool reads_by_bpf, guests_left_out, privileged;
	item_array events, metrics;
	ARRAY(struct held_lease) leases;
	struct {
		const char *state, *reason;
		double count, overflow, lost;
	} cgroups;
	struct {
		const char *path, *problem;
		double bytes;
	} store;
	struct {
		double cpu_seconds, resident_bytes, connections;
		double sweeps, noted_sweeps, sweep_seconds;
		double hook_share, reads_share;
	} cost;
};

/* Returns 0 or -EBADMSG. */
int reply_status_decode(const struct reply *reply, struct daemon_status *ret, struct error *error);
