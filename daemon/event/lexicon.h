/* The words of one PMU: its format terms and aliases, each read from sysfs when first used. */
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
struct lexicon_files {
	bool listed;
	string_array names;
	struct lookup positions;
	void **contents; /* by position: a field or an alias, once read */
};

struct lexicon {
	const struct pmu *pmu;
	const char *family; /* "uncore_imc" for uncore_imc_3 */
	struct sysfs *devices;
	struct arena *arena;
	struct lexicon_files formats;
	struct lexicon_files events;
};

/* `devices` is bus/event_source/devices. It and the arena outlast the lexicon. */
struct lexicon lexicon_make(const struct pmu *pmu, struct sysfs *devices, struct arena *arena);

/* Whether `pattern` is its name, its family or a glob for either, with or without uncore_. */
bool lexicon_matches(const struct lexicon *lexicon, const char *pattern);

/* Both take any letter case, and return NULL if there is none. config to config3 always exist. */
const struct field *lexicon_field(struct lexicon *lexicon, const char *key);
const struct alias *lexicon_alias(struct lexicon *lexicon, const char *name);

const string_array *lexicon_field_names(struct lexicon *lexicon);
const string_array *lexicon_alias_names(struct lexicon *lexicon);

/* The length of a PMU's name without the number or address of its instance. */
size_t family_length(const char *name);
/* The field if `key` is config, config1 and so on. Otherwise NULL. */
const struct field *whole_word_field(const char *key);
