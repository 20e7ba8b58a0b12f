/* All the names that a machine knows. This is the resolver's state, for its own files alone. */
#pragma once

#include "daemon/event/source.h"
#include "daemon/event/tracepoints.h"

typedef ARRAY(struct source *) source_array;

struct resolver {
	struct arena arena;
	const struct machine *machine;
	struct sysfs devices;
	source_array sources; /* one for each of the machine's PMUs */
	source_array cores;
	struct tracepoints tracepoints;
	const char *tables_path;
	unsigned searches; /* for the nearest name, so far */
};

/* Who defines an alias, in the order of asking. Each costs more to load than the one before. */
enum origin {
	ORIGIN_KERNEL,
	ORIGIN_COUNT,
};

/* The PMU of an attr's type, or NULL. */
struct source *catalogue_source(const struct resolver *resolver, uint32_t type);
/* Returns -EINVAL for a broken table. `*ret` is NULL if the origin has no such name on this PMU. */
int catalogue_find(struct resolver *resolver, enum origin origin, struct source *source,
		   const char *name, const struct alias **ret, struct error *error);
/* Visits the bare names of one PMU's aliases, from the origins that are loaded. */
void catalogue_list_aliases(struct resolver *resolver, struct source *source,
			    catalogue_visitor *visit, void *context);
