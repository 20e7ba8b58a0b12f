#include <stdio.h>

#include "client/connection.h"
#include "client/options.h"
#include "client/verbs.h"

int verb_rules(int argc, char **argv)
{
	AUTO_CONNECTION struct connection connection = CONNECTION_CLOSED;
	AUTO_JSON cJSON *rules = NULL;
	struct reply reply;
	struct error error;
	bool json = false;
	const struct flag flags[] = {
		{ 0, "json", NULL, flag_set, &json, "print the daemon's reply" },
		{ 0 },
	};
	const struct usage usage = {
		.description = "Prints the configured metrics as a Prometheus rule file.",
		.flags = flags,
	};

	options_parse(argc, argv, &usage);

	int r = connection_call(&connection, "Rules", NULL, &reply, &error);

	if (r == 0 && json)
		reply_print(&reply);
	else if (r == 0 && (r = reply_parse(&reply, &rules, &error)) == 0)
		fputs(json_get_string(rules, "rules") ?: "", stdout);
	return exit_status(r, &error);
}
