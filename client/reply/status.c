#include "client/reply/status.h"

static item_array decode_items(struct arena *arena, const cJSON *array, bool are_metrics)
{
	item_array items = { 0 };

	FOR_EACH_JSON_CHILD(json, array)
		*ARRAY_PUSH(arena, &items) = item_decode(arena, json, are_metrics);
	return items;
}

static struct held_lease decode_lease(const cJSON *json)
{
	return (struct held_lease){ json_get_string(json, "name"), json_get_number(json, "pid"),
				    json_get_number(json, "since_usec"),
				    json_get_number(json, "until_usec") };
}

int reply_status_decode(const struct reply *reply, struct daemon_status *ret, struct error *error)
{
	struct arena *arena = reply->arena;
	cJSON *json;
	int r = reply_parse(reply, &json, error);

	if (r < 0)
		return r;

	const cJSON *cgroups = json_get(json, "cgroups"), *store = json_get(json, "store");
	const cJSON *cost = json_get(json, "cost");

	*ret = (struct daemon_status){
		.version = json_get_text(json, "version"),
		.host = json_get_text(json, "host"),
		.cpu_model = json_get_text(json, "cpu_model"),
		.cpus = json_get_text(json, "cpus"),
		.left_out = json_get_text(json, "left_out"),
		.listen = json_get_text(json, "listen"),
		.export_level = json_get_text(json, "export"),
		.files = json_get_strings(arena, json, "files"),
		.profiles = json_get_strings(arena, json, "profiles"),
		.notes = json_get_strings(arena, json, "notes"),
		.pid = json_get_number(json, "pid"),
		.uptime = json_get_number(json, "uptime_usec") / 1e6,
		.interval = json_get_number(json, "interval_usec") / 1e6,
		.packages = json_get_number(json, "packages"),
		.groups = json_get_number(json, "groups"),
		.counters = json_get_number(json, "counters"),
		.hardware_counters = json_get_number(json, "hardware_counters"),
		.reads_by_bpf = streq(json_get_text(json, "reader"), "bpf"),
		.guests_left_out = json_get_bool(json, "guests_left_out"),
		.privileged = json_get_bool(json, "privileged"),
		.events = decode_items(arena, json_get(json, "events"), false),
		.metrics = decode_items(arena, json_get(json, "metrics"), true),
		.cgroups.state = json_get_text(cgroups, "state"),
		.cgroups.reason = json_get_text(cgroups, "reason"),
		.cgroups.count = json_get_number(cgroups, "count"),
		.cgroups.overflow = json_get_number(cgroups, "overflow"),
		.cgroups.lost = json_get_number(cgroups, "lost"),
		.store.path = json_get_text(store, "path"),
		.store.problem = json_get_text(store, "problem"),
		.store.bytes = json_get_number(store, "bytes"),
		.cost.cpu_seconds = json_get_number(cost, "cpu_seconds"),
		.cost.resident_bytes = json_get_number(cost, "resident_bytes"),
		.cost.connections = json_get_number(cost, "connections"),
		.cost.sweeps = json_get_number(cost, "sweeps"),
		.cost.noted_sweeps = json_get_number(cost, "noted_sweeps"),
		.cost.sweep_seconds = json_get_number(cost, "sweep_seconds"),
		.cost.hook_share = json_get_number(cost, "hook_share"),
		.cost.reads_share = json_get_number(cost, "reads_share"),
	};
	FOR_EACH_JSON_CHILD(lease, json_get(json, "leases"))
		*ARRAY_PUSH(arena, &ret->leases) = decode_lease(lease);
	return 0;
}
