/* The text of /metrics that depends only on a schema, so that a scrape only fills in numbers. */
#pragma once

#include "daemon/query/value.h"
#include "daemon/serve/http/exposition.h"

struct family {
	struct piece header;
	struct piece name;
	struct piece label; /* event="NAME", or a part's pmu="NAME" */
};

struct prepared_table {
	uint64_t serial;
	struct arena arena;
	struct family *families; /* one for each event */
	struct piece **labels;	 /* for each level that is exported, those of each domain */
	struct piece facts;
	struct value *values; /* room for an event and one of its parts */
};

/* What is said about events is said per package, unless only the whole machine is exported. */
size_t summary_level(const struct schema *schema);
/* Does nothing if it is already for this schema. It is freed with its arena. */
void prepared_table_update(struct prepared_table *prepared, const struct schema *schema,
			   enum exposition_format format);
