/* The profiles of conf/profiles, built in. */
#include "base/embed.h"
#include "base/suggest.h"
#include "daemon/config/draft.h"

EMBED(default_text, "conf/profiles/default.conf");

const struct profile profiles[] = {
	{ "default", "perf stat's default events, with IPC, GHz, watts and bandwidth",
	  default_text },
	{},
};

static const struct profile shared_parts[] = {
	{},
};

static const struct profile *find_in(const struct profile *table, const char *name)
{
	for (; table->name; table++)
		if (strcasecmp(table->name, name) == 0)
			return table;
	return NULL;
}

const struct profile *profile_find(const char *name, bool parts, struct error *error)
{
	const struct profile *found = find_in(profiles, name);
	struct suggestion near = { .wanted = name };

	if (!found && parts)
		found = find_in(shared_parts, name);
	if (found)
		return found;
	for (const struct profile *profile = profiles; profile->name; profile++)
		suggestion_offer(&near, profile->name);
	error_set(error, "unknown profile '%.64s'%s", name,
		  near.count ? suggestion_phrase(&near) : "; pmcmond --help lists them");
	return NULL;
}
