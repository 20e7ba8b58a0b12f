/* A reply of Snapshot, Watch, Measure or Cgroups, as a grid of items by domains. */
#pragma once

#include "base/cpuset.h"
#include "base/json.h"
#include "base/lookup.h"
#include "client/connection.h"
#include "client/format.h"
#include "proto/words.h"

enum item_kind {
	ITEM_EVENT,
	ITEM_GAUGE,
	ITEM_METRIC,
};

extern const char *const item_kind_names[3];

/* An event or a metric. A metric whose inputs this machine lacks is STATE_UNSUPPORTED. */
struct item {
	const char *name;
	const char *unit;
	const char *reason; /* "" if it is ok */
	const char *help;   /* or NULL */
	enum item_kind kind;
	enum state state;
	size_t position;
};

struct domain {
	const cJSON *json;
	const char *id;	   /* "3", a cgroup's path, or "" for the system */
	const char *label; /* "package 3", a cgroup's path or "system": no two are alike */
	int package;	   /* or -1 */
	const cJSON **values;
	double rank;
};

/* Starts zeroed. */
struct reading {
	struct arena arena;
	cJSON *json;
	const char *by;
	double window;
	bool own;		  /* of the caller's own events, which `doctor` never sees */
	ARRAY(struct item) items; /* events, then metrics */
	ARRAY(struct domain) domains;
	struct domain *system; /* the sum of the domains, or NULL */
	struct lookup events, metrics;
};

#define AUTO_READING CLEANUP(reading_free)

/*
 * Replaces the reading, keeping the items that `only` matches (all, if it is NULL). Returns 0,
 * -EBADMSG if the text is no reading, or -ENOENT if nothing matches. A failure leaves it as it was.
 */
int reading_load(struct reading *reading, const struct reply *reply, const char *only,
		 struct error *error);
/* Takes up changes to the numbers in its JSON. */
void reading_refresh(struct reading *reading);
void reading_free(struct reading *reading);

/* Puts the domains in falling order of an item's value_now(), or of its total. */
void reading_sort(struct reading *reading, const struct item *item, bool by_total);
/* Drops the other domains, and brings the JSON into the same order. */
void reading_keep_first(struct reading *reading, size_t count);

/* The item of this reading with the name and kind of `like`, or NULL. */
const struct item *reading_find(const struct reading *reading, const struct item *like);
/* The domain that stands for the whole machine, or NULL. */
const struct domain *reading_whole(const struct reading *reading);
/* Appends the list of CPUs that the sums leave out, and says if there are any. */
bool reading_left_out(const struct reading *reading, struct text *out);
/* Appends "db7 · 2 packages, 64 CPUs". */
void reading_add_machine(const struct reading *reading, struct text *out);

size_t domain_cpu_count(const struct domain *domain);

/* An event's Value or a metric's number, or NULL. The functions below take either. */
static inline const cJSON *domain_value(const struct domain *domain, const struct item *item)
{
	return domain->values[item->position];
}

/* An event's rate, or the value of a gauge or metric. NaN if it is absent. */
double value_now(const cJSON *value);
/* Whether an event was counted for only part of the window. */
bool value_is_estimate(const cJSON *value);
/* value_now() for people, after "~" if it is an estimate. */
struct figure value_format(const cJSON *value, const struct item *item);

struct figure item_format(const struct item *item, double now);
/* For qsort(): the highest first, and absent ones last. */
int compare_falling(double a, double b);
