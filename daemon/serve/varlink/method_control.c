/* The methods that change something: Reload, Pause and Resume. */
#include "daemon/serve/varlink/snapshot_json.h"
#include "daemon/serve/varlink/varlink.h"

void method_reload(struct call *call)
{
	const struct varlink *server = call->session->server;
	AUTO_TEXT struct text notes = { 0 };
	struct error error;

	if (server->reload(server->reload_context, &notes, &error) < 0) {
		call_fail(call, ERROR_REFUSED, "%s", error.text);
		return;
	}

	struct window window = call_read(call);
	struct text *out = call_begin(call);

	write_events(out, &window);
	json_open(out, "notes", '[');
	for (char *rest = text_string(&notes); rest && *rest;)
		json_string(out, NULL, strsep(&rest, "\n"));
	json_close(out, ']');
	call_reply(call);
}

/* Returns false after answering with an error. */
static bool get_name(struct call *call, const char **ret)
{
	*ret = json_get_string(call->parameters, "name");
	if (!*ret || lease_name_is_valid(*ret))
		return true;
	call_invalid(call, "name",
		     "a lease's name is up to 128 letters, digits and \"._:@-\", and does not "
		     "start with a dot");
	return false;
}

static void reply_with_leases(struct call *call)
{
	session_check_privilege(call->session);
	leases_write(call->session->server->leases, call_begin(call));
	call_reply(call);
}

void method_pause(struct call *call)
{
	struct session *session = call->session;
	uint64_t duration = 0;
	struct error error;
	const char *name;

	if (!get_name(call, &name) ||
	    !call_get_integer(call, "duration_usec", 1, 3650 * DAY / MICROSECOND, &duration))
		return;
	if (leases_take(session->server->leases, name, session, session->peer.pid,
			duration * MICROSECOND, &error) < 0)
		call_fail(call, ERROR_UNAVAILABLE, "%s", error.text);
	else
		reply_with_leases(call);
}

void method_resume(struct call *call)
{
	const char *name;

	if (!get_name(call, &name))
		return;
	leases_release(call->session->server->leases, name, call->session);
	reply_with_leases(call);
}
