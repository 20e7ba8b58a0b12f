/* The methods that describe the daemon and the machine: Status, Doctor, Rules, List and Metrics. */
#include <malloc.h>

#include "base/loop.h"
#include "daemon/inspect/doctor.h"
#include "daemon/inspect/list.h"
#include "daemon/inspect/vendor_metrics.h"
#include "daemon/rules/rules.h"
#include "daemon/serve/cost.h"
#include "daemon/serve/varlink/reading_json.h"
#include "daemon/serve/varlink/varlink.h"

/* Listing loads every vendor table, which nobody without privilege may make it do often. */
#define LIST_LIFE (10 * SECOND)

static void write_cgroups(struct text *out, const struct frame *frame)
{
	const struct schema *schema = frame->tables[TABLE_CGROUPS].schema;

	if (!schema->configured)
		return;
	json_open(out, "cgroups", '{');
	json_string(out, "state", state_names[schema->status.state]);
	json_string(out, "reason", schema->status.reason);
	json_integer(out, "count", (int64_t)schema->named_rows);
	json_integer(out, "overflow", (int64_t)schema->overflow);
	json_integer(out, "lost", (int64_t)schema->lost);
	json_close(out, '}');
}

static void write_cost(struct text *out, const struct frame *frame)
{
	struct cost cost = cost_measure();

	json_open(out, "cost", '{');
	json_real(out, "cpu_seconds", duration_seconds(cost.cpu_time));
	json_integer(out, "resident_bytes", (int64_t)cost.resident_bytes);
	json_integer(out, "sweeps", (int64_t)frame->sweeps);
	json_real(out, "sweep_seconds", duration_seconds(frame->sweep_time));
	json_integer(out, "noted_sweeps", (int64_t)frame->noted_sweeps);
	json_real(out, "noting_seconds", duration_seconds(frame->noting_time));
	json_real(out, "hook_share", frame->hook_share);
	json_real(out, "reads_share", frame->reads_share);
	json_integer(out, "connections", (int64_t)connections_open());
	json_close(out, '}');
}

static void write_store(struct text *out, struct store *store)
{
	if (!store)
		return;

	struct store_status status = store_status(store);

	json_open(out, "store", '{');
	json_string(out, "path", status.path);
	json_integer(out, "bytes", (int64_t)status.bytes);
	if (*status.problem.text)
		json_string(out, "problem", status.problem.text);
	json_close(out, '}');
}

void method_status(struct call *call)
{
	const struct varlink *server = call->session->server;
	const struct frame *frame = call_read(call).to;
	const struct config *config = call->config;
	struct monitor_status status = monitor_status(server->monitor);
	struct text *out = call_begin(call);

	json_string(out, "version", PMCMON_VERSION);
	json_integer(out, "pid", getpid());
	write_host(out, NULL);
	json_string(out, "cpu_model", call->machine->model);
	json_microseconds(out, "time_usec", clock_now(CLOCK_REALTIME));
	json_microseconds(out, "started_usec", frame->started);
	json_microseconds(out, "uptime_usec", status.uptime);
	json_bool(out, "privileged", call->caller.privilege != PRIVILEGE_NONE);
	json_strings(out, "files", &config->files);
	json_strings(out, "profiles", &config->profiles);
	json_string(out, "listen", http_address(server->http));
	json_string(out, "export", level_names[config->export]);
	json_microseconds(out, "interval_usec", config->interval);
	json_microseconds(out, "min_interval_usec", config->min_interval);
	json_integer(out, "packages", (int64_t)frame_packages(frame));
	json_string(out, "cpus", frame_machine(frame)->cpus);
	json_string(out, "left_out", frame_machine(frame)->left_out);
	write_events(out, frame);
	write_metrics(out, frame);
	write_leases(call, out);
	write_cgroups(out, frame);
	write_store(out, monitor_history(server->monitor)->store);
	json_integer(out, "groups", (int64_t)status.groups);
	json_integer(out, "counters", (int64_t)status.counters);
	json_integer(out, "hardware_counters", (int64_t)status.hardware_counters);
	json_bool(out, "guests_left_out", status.excludes_guests);
	json_string(out, "reader", status.reads_by_bpf ? "bpf" : "read");
	write_cost(out, frame);
	call_reply(call);
}

void method_rules(struct call *call)
{
	AUTO_TEXT struct text rules = { 0 };
	const char *refusal = rules_write(&rules, monitor_plan(call->session->server->monitor));

	if (refusal) {
		call_fail(call, ERROR_REFUSED, "%s", refusal);
		return;
	}
	json_string(call_begin(call), "rules", text_string(&rules));
	call_reply(call);
}

void method_doctor(struct call *call)
{
	const struct varlink *server = call->session->server;
	struct window window = call_read(call);
	struct doctor_warning warnings[CERTIFICATE_WARNING_LIMIT];
	size_t warning_count = credentials_diagnose(http_credentials(server->http), warnings);

	doctor_write(call_begin(call), monitor_plan(server->monitor), window, call->caller,
		     warnings, warning_count);
	call_reply(call);
}

void method_metrics(struct call *call)
{
	AUTO_TEXT struct text list = { 0 };
	struct error error;

	json_open(&list, "metrics", '[');

	int r = vendor_metrics_write_all(&list, monitor_plan(call->session->server->monitor),
					 &error);

	json_close(&list, ']');
	malloc_trim(0);
	if (r < 0) {
		call_fail(call, ERROR_UNAVAILABLE, "%s", error.text);
		return;
	}
	text_append(call_begin(call), list.data, list.length);
	call_reply(call);
	text_free(&call->session->server->reply);
}

static void on_list_expiry(UNUSED int fd, UNUSED short what, void *context)
{
	text_free(&((struct varlink *)context)->shared_list);
	malloc_trim(0);
}

void method_list(struct call *call)
{
	struct varlink *server = call->session->server;
	bool tracepoints = access_has(call->caller, RIGHT_TRACEPOINT_NAMES);
	AUTO_TEXT struct text own = { 0 };
	struct text *list = tracepoints ? &own : &server->shared_list;
	struct error error;

	if (list->length == 0 &&
	    list_write(list, monitor_plan(server->monitor), tracepoints, &error) < 0) {
		text_free(list);
		call_fail(call, ERROR_UNAVAILABLE, "%s", error.text);
		return;
	}
	text_append(call_begin(call), list->data, list->length);
	call_reply(call);
	text_free(&server->reply);
	if (!server->list_expiry)
		server->list_expiry = evtimer_new(call->loop, on_list_expiry, server);
	if (!evtimer_pending(server->list_expiry, NULL))
		loop_set_timer(server->list_expiry, LIST_LIFE);
}
