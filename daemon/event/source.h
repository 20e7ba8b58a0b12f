/* A PMU as a source of events: its format terms and aliases, each read from sysfs when first used.
 */
#pragma once

#include "daemon/event/alias.h"
#include "daemon/machine/machine.h"
#include "daemon/machine/sysfs.h"

enum {
	CONFIG_WORDS = 4
};

/* Where a term's value goes: into the bits of `mask`, from the lowest up. */
struct field {
	unsigned word; /* 0 for config, 1 for config1 and so on */
	uint64_t mask; /* 0 if the format cannot be understood */
};

/* The files in one of a PMU's directories. */
struct source_files {
	bool listed;
	string_array names;
	struct lookup positions;
	void **contents; /* by position: a field or an alias, once read */
};

struct source {
	const struct pmu *pmu;
	const char *family; /* "uncore_imc" for uncore_imc_3 */
	struct sysfs *devices;
	struct arena *arena;
	struct source_files formats;
	struct source_files events;
};

/* `devices` is bus/event_source/devices. It and the arena outlast the source. */
struct source source_make(const struct pmu *pmu, struct sysfs *devices, struct arena *arena);

/* Whether perf takes `pattern` for this PMU: a name, a family or a glob, with or without uncore_.
 */
bool source_matches(const struct source *source, const char *pattern);

/* Both take any letter case, and return NULL if there is none. config to config3 always exist. */
const struct field *source_field(struct source *source, const char *key);
const struct alias *source_alias(struct source *source, const char *name);

const string_array *source_field_names(struct source *source);
const string_array *source_alias_names(struct source *source);

/* The length of a PMU's name without the number or address of its instance. */
size_t family_length(const char *name);
/* The field if `key` is config, config1 and so on. Otherwise NULL. */
const struct field *whole_word_field(const char *key);
