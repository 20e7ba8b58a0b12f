/* From what a caller wants sampled to the attributes that do it. Nothing is opened here. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/event/resolve.h"

enum {
	PROBE_LIMIT = 256
};

struct sampling {
	const struct config *config;
	const struct machine *machine;
	string_array events;
	uint64_t period;    /* or 0 */
	uint64_t frequency; /* or 0 */
	struct cpuset cpus;
	bool call_chains;
	bool registers;
};

/* One encoding of an event, as it is sampled. */
struct probe {
	const char *name;
	const struct countable *countable;
	const struct encoding *encoding;
	const char *filter; /* or NULL */
	struct perf_event_attr attr;
	size_t group; /* neighbours with the same number open as one group */
	bool weak;
	bool broken_up;	     /* of a weak group's first: its members open alone */
	bool samples;	     /* false if its counts only come along with its leader's samples */
	ARRAY(uint64_t) ids; /* the kernel's, once it is open */
};

/* Starts zeroed. It points into the machine and the configuration. */
struct probes {
	struct arena arena;
	ARRAY(struct probe) all;
	string_array notes;
};

#define AUTO_PROBES CLEANUP(probes_free)

/* Returns 0, -EINVAL for a bad request, or -ENOTSUP for one that this machine cannot serve. */
int probes_choose(struct probes *probes, const struct sampling *sampling, struct error *error);
/* Adds a remark for the caller, unless it is the latest one again. */
void probes_note(struct probes *probes, const char *note);
/* Says that an event cannot be sampled, and returns as above. */
int probes_refuse(const char *name, const struct verdict *verdict, struct error *error);

static inline void probes_free(struct probes *probes)
{
	arena_free(&probes->arena);
	*probes = (struct probes){ 0 };
}
