#include "client/lease.h"
#include "client/verbs.h"

int verb_resume(int argc, char **argv)
{
	AUTO_CONNECTION struct connection connection = CONNECTION_CLOSED;
	struct lease lease = { .name = LEASE_DEFAULT_NAME };
	struct reply reply;
	struct error error;
	bool json = false;
	const struct flag flags[] = {
		{ 0, "name", "NAME", flag_lease_name, &lease.name,
		  "the lease; \"" LEASE_DEFAULT_NAME "\" by default" },
		{ 0, "json", NULL, flag_set, &json, "print the remaining leases as JSON" },
		{ 0 },
	};
	const struct usage usage = {
		.description =
			"Ends a named lease. Counting goes on once the last lease has ended. It\n"
			"succeeds if there is no such lease, or no daemon. Privileged.",
		.flags = flags,
	};

	options_parse(argc, argv, &usage);
	return lease_report(lease_end(&connection, &lease, &reply, &error), &reply, json, &error);
}
