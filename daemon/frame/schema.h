/*
 * A schema says what the cells of one table mean. It holds all that it points to, and never changes
 * once a frame has it. A new plan, or a new row, makes a new schema.
 */
#pragma once

#include "base/cpuset.h"
#include "daemon/config/formula.h"
#include "proto/words.h"

/* A CPU or a cgroup. Rows are in the order of their keys. */
struct row {
	uint64_t key;	   /* the same in every schema that has this row */
	uint64_t selected; /* the kernel_now() of the reload that last added it, or 0 */
	uint64_t since;	   /* the wall time of the reload that first did, or 0 */
	bool online;
	bool counted;
	bool ever_counted;
};

/* A run of cells, in the order of their rows. It need not have one in every row. */
struct column {
	uint64_t id;	   /* the same in every schema for as long as its totals go on */
	uint64_t selected; /* the kernel_now() at which counting began */
	size_t first;
	size_t count;
};

enum label_kind {
	LABEL_NUMBER,
	LABEL_TEXT,
	LABEL_CONTEXT, /* a number that the other labels imply, so series leave it out */
	LABEL_USER,    /* from the configuration */
};

struct label {
	const char *name;
	const char *value;
	enum label_kind kind;
};

typedef ARRAY(struct label) label_array;

/* Rows that are summed together: a package, a core, one cgroup. */
struct domain {
	const char *key;	       /* a number or a path, the same in every schema */
	const char *name;	       /* a cgroup's, for people; others may share it */
	label_array labels;	       /* the widest first */
	const char *cpus;	       /* those counted on, as a list */
	const char *left_out;	       /* those online and not counted on, or NULL */
	unsigned counted[LEVEL_COUNT]; /* how many CPUs, cores, dies and so on it counts on */
	uint64_t since;		       /* the wall time of the reload that began its totals, or 0 */
	bool gone;
	bool unused; /* it has series, so that they start from zero, and is in no reading yet */
};

/* One way to divide a table's rows into domains. */
struct schema_level {
	const char *name;
	ARRAY(struct domain) domains;
	const unsigned *domain_of_row;
	size_t online; /* domains with an online row */
};

enum event_kind {
	EVENT_COUNTER,
	EVENT_GAUGE,
	EVENT_SIZE, /* has no columns: it is a domain's #num_cpus, #num_cores or the like */
};

/* What to say of an event that is still at zero after running for `limit`. */
struct zero_warning {
	const char *reason; /* NULL if zero is normal */
	const char *remedy;
	uint64_t limit;
	bool is_problem;
};

/* Why an event is not counted, or might not be. Most events of a schema share one. */
struct event_health {
	struct status planned;
	struct status known_gap; /* one of its counters did not open; else ok */
	struct status never_scheduled;
	struct status no_longer_scheduled;
	struct zero_warning if_zero;
};

/* Columns that are summed to one value in each domain. */
struct schema_event {
	const char *name;
	const char *key; /* the same in every schema in which its values mean the same */
	const char *unit;
	const char *help;
	const char *series; /* its name in Prometheus without _total, or NULL if it has none */
	enum event_kind kind;
	enum level size_of; /* for EVENT_SIZE: what it counts */
	index_array columns;
	const struct cpuset *cpus; /* only these rows are summed; or NULL for all */
	double scale;		   /* from totals to the unit */
	double joule;		   /* in totals, if it counts energy; else 0 */
	unsigned levels;	   /* a bit for each level that it has a value at */
	size_t export_level;
	uint64_t since; /* the wall time at which its totals began, or 0 for the daemon's start */
	/* On hybrid CPUs, the inner events that are its parts. Each is named for its core PMU. */
	size_t first_part;
	size_t part_count;
	/* Of wait-time: the inner events that count waits by their length, the shortest first. */
	size_t first_bucket;
	size_t bucket_count;
	const uint64_t *bucket_bounds; /* the longest wait of each but the last, in nanoseconds */
	bool shared;		       /* counted once for several CPUs */
	bool untyped;		       /* another counter's family has its name in OpenMetrics */
	bool multiplexed;
	bool peak;

	size_t cpu_event;		   /* the event of the table of CPUs whose status it has */
	const struct event_health *health; /* in that table only */
};

struct schema_metric {
	const char *name;
	const char *key; /* as an event's */
	const char *unit;
	const char *help;   /* or NULL */
	const char *reason; /* why it has no formula here, or NULL */
	ARRAY(struct formula_step) steps;
	index_array inputs; /* events */
	/* Its inputs are both per package and per CPU, so no CPU may be left out. */
	bool needs_all_cpus;
	bool narrowed; /* its inputs sum only some core types */
};

/* A vendor's condition under which a metric is worth a look. The store does not keep it. */
struct schema_threshold {
	size_t metric;
	struct schema_metric condition;
};

/* A number that changes only with the schema. Those of one name are neighbours. */
struct fact {
	const char *name;
	const char *help;
	label_array labels;
	uint64_t value;
};

#define NO_LEVEL SIZE_MAX

struct schema {
	struct arena arena;
	const struct schema *base; /* held, since this one points into its arena too; or NULL */
	unsigned holders;
	uint64_t serial;
	const char *name;     /* of its rows, in the plural */
	struct status status; /* if it is not ok, the table has no rows */
	bool configured;

	ARRAY(struct row) rows;
	ARRAY(struct column) columns;
	const uint32_t *row_of_cell;
	size_t cell_count;
	bool has_names;		 /* its rows' names tell what users are running */
	bool times_are_run_time; /* a cell's times advance only while its row runs */
	bool is_sparse; /* a sweep changes few cells; each domain is a row, each counter a column */
	size_t row_limit;  /* or 0, if rows do not come and go */
	size_t named_rows; /* those that count against it */
	size_t overflow;   /* rows past it, which are summed as one */
	uint64_t lost; /* rows that were found late or never, so that others have their first counts
			*/

	ARRAY(struct schema_level) levels; /* the finest first */
	size_t export_level;
	size_t history_level; /* the one that history and peaks are kept at */
	size_t system_level;  /* the one whose only domain is the machine, or NO_LEVEL */

	/* Those that users named come first. The inner events after them are parts and inputs. */
	ARRAY(struct schema_event) events;
	size_t named_events;
	ARRAY(struct schema_metric) metrics;
	ARRAY(struct schema_threshold) thresholds;
	ARRAY(struct fact) facts;
};

static inline const struct row *schema_row_of(const struct schema *schema, size_t cell)
{
	return &schema->rows.items[schema->row_of_cell[cell]];
}

/* The position of the row with that key, or NOT_FOUND. */
size_t schema_find_row(const struct schema *schema, uint64_t key);
/* The event of the table that has a histogram of waits, or NULL. */
const struct schema_event *schema_wait_histogram(const struct schema *schema);

uint64_t column_new_id(void);

/* Returns an empty schema with no holder. */
struct schema *schema_new(const char *name);
/* Sets `*holder` to `schema`, and releases what it held. Either may be NULL. */
void schema_hold(const struct schema **holder, const struct schema *schema);

/* These copy the strings that are not constant. */
void schema_add_label(struct schema *schema, label_array *labels, struct label label);
struct fact *schema_add_fact(struct schema *schema, const char *name, const char *help,
			     uint64_t value);
struct status schema_copy_status(struct schema *schema, struct status status);
/* NULL stays NULL. */
const char *schema_copy_string(struct schema *schema, const char *string);
