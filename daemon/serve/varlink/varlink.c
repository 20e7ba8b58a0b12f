#include "daemon/serve/varlink/varlink.h"

#include "daemon/sample/recording.h"
#include "daemon/serve/varlink/interface.h"
#include "daemon/serve/varlink/request.h"

#define ERROR_BAD_MESSAGE PMCMON_INTERFACE ".BadMessage"

static void method_get_info(struct call *call)
{
	struct text *out = call_begin(call);

	json_string(out, "vendor", "pmcmon");
	json_string(out, "product", "pmcmond");
	json_string(out, "version", PMCMON_VERSION);
	json_string(out, "url", "man:pmcmond(8)");
	json_open(out, "interfaces", '[');
	for (const struct interface *interface = interfaces; interface->name; interface++)
		json_string(out, NULL, interface->name);
	json_close(out, ']');
	call_reply(call);
}

static void method_get_description(struct call *call)
{
	const char *name = json_get_string(call->parameters, "interface");
	const struct interface *interface = interface_find(name, strlen(name));

	if (!interface) {
		call_fail_with(call, "org.varlink.service.InterfaceNotFound", "interface", name);
		return;
	}
	json_string(call_begin(call), "description", interface->description);
	call_reply(call);
}

static void method_explain(struct call *call)
{
	json_string(call_begin(call), "reason", call->session->error_reason);
	call_reply(call);
}

static const struct method {
	const char *name;
	method_function *function;
	enum right needs;
	bool of_past; /* a store alone can answer it */
} methods[] = {
	{ "io.pmcmon.Snapshot", method_snapshot, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.Watch", method_watch, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.Mark", method_mark, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.Measure", method_measure, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.Cgroups", method_cgroups, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.Delays", method_delays, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.History", method_history, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.Incidents", method_incidents, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.Extent", method_extent, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.Status", method_status, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.List", method_list, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.Metrics", method_metrics, RIGHT_OWN_EVENTS, .of_past = false },
	{ "io.pmcmon.Doctor", method_doctor, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.Rules", method_rules, RIGHT_READ, .of_past = false },
	{ "io.pmcmon.Explain", method_explain, RIGHT_READ, .of_past = true },
	{ "io.pmcmon.Reload", method_reload, RIGHT_CONTROL, .of_past = false },
	{ "io.pmcmon.Pause", method_pause, RIGHT_CONTROL, .of_past = false },
	{ "io.pmcmon.Resume", method_resume, RIGHT_CONTROL, .of_past = false },
	{ "io.pmcmon.sampling.Record", method_record, RIGHT_SAMPLING, .of_past = false },
	{ "org.varlink.service.GetInfo", method_get_info, RIGHT_READ, .of_past = true },
	{ "org.varlink.service.GetInterfaceDescription", method_get_description, RIGHT_READ,
	  .of_past = true },
};

static const struct method *find_method(const char *name)
{
	for (size_t i = 0; i < LENGTH(methods); i++)
		if (streq(methods[i].name, name))
			return &methods[i];
	return NULL;
}

static void dispatch(struct call *call, const struct varlink_request *request)
{
	const char *name = request->method, *dot = strrchr(name, '.');
	const struct interface *interface = dot ? interface_find(name, (size_t)(dot - name)) : NULL;
	const struct method *method = find_method(name);
	struct error error;

	if (dot && !interface) {
		AUTO_FREE char *prefix = strndup(name, (size_t)(dot - name));

		call_fail_with(call, "org.varlink.service.InterfaceNotFound", "interface", prefix);
		return;
	}
	if (!dot || !method) {
		call_fail_with(call, "org.varlink.service.MethodNotFound", "method", name);
		return;
	}
	if (call->session->server->stored && !method->of_past) {
		call_fail(call, ERROR_UNAVAILABLE, "that needs a running daemon, and not a store");
		return;
	}
	if (access_check(call->caller, method->needs, &error) < 0) {
		call_fail(call, ERROR_DENIED, "%s", error.text);
		return;
	}

	const char *wrong = interface_check(interface, dot + 1, request->parameters, &error);

	if (wrong)
		call_invalid(call, wrong, error.text);
	else
		method->function(call);
}

static size_t serve_message(struct connection *connection)
{
	struct session *session = (struct session *)connection;
	struct monitor *monitor = session->server->monitor;
	const char *message = connection->input.data;
	size_t length = strnlen(message, connection->input.length);
	struct varlink_request request;
	struct error error;

	if (length == connection->input.length && length <= VARLINK_REQUEST_LIMIT)
		return 0;

	int r = varlink_request_parse(message, length, &request, &error);
	AUTO_JSON cJSON *json = request.json;

	session->call =
		(struct call){ session,
			       connection->pool->loop,
			       monitor ? monitor_config(monitor) : session->server->stored->config,
			       monitor ? monitor_machine(monitor) : NULL,
			       request.parameters,
			       .more = request.more,
			       .oneway = request.oneway && r == 0,
			       .upgrade = request.upgrade };
	if (r < 0) {
		call_fail(&session->call, ERROR_BAD_MESSAGE, "%s", error.text);
		connection_finish(connection);
		return connection->input.length;
	}
	session_check_privilege(session);
	if (monitor)
		monitor_catch_up(monitor);
	dispatch(&session->call, &request);
	session->call.parameters = NULL;
	return length + 1;
}

static void session_open(struct connection *connection)
{
	struct session *session = (struct session *)connection;
	socklen_t size = sizeof(session->peer);

	session->server = connection->pool->context;
	if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &session->peer, &size) < 0)
		session->peer = (struct ucred){ 0, (uid_t)-1, (gid_t)-1 };
	connection->source = session->peer.uid;
	session_check_privilege(session);
}

static void session_close(struct connection *connection)
{
	struct session *session = (struct session *)connection;

	session_forget_events(session);
	past_call_abandon(session);
	if (session->server->leases)
		leases_release_holder(session->server->leases, session);
	if (session->timer)
		event_free(session->timer);
	free(session->error_reason);
	free(session->within);
}

static const char busy_reply[] =
	"{\"error\":\"" ERROR_UNAVAILABLE
	"\",\"parameters\":{\"reason\":\"the limit of 256 connections is reached\"}}";

static const struct protocol protocol = {
	.size = sizeof(struct session),
	.input_limit = VARLINK_REQUEST_LIMIT,
	.on_open = session_open,
	.on_close = session_close,
	.serve_request = serve_message,
	.proceed = session_proceed,
	.busy_reply = { (char *)busy_reply, sizeof(busy_reply) },
};

void varlink_start(struct varlink *server, struct event_base *loop, int fd)
{
	TAILQ_INIT(&server->past_calls);
	server->listener = listener_new(loop, &protocol, server);
	listener_set_socket(server->listener, fd);
}

void varlink_stop(struct varlink *server)
{
	recording_drop_all();
	listener_free(server->listener);
	past_calls_stop(server);
	if (server->list_expiry)
		event_free(server->list_expiry);
	text_free(&server->shared_list);
	text_free(&server->reply);
	result_free(&server->result);
}
