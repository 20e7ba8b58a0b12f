/* Which of libpfm4's tables describes a PMU. */
#pragma once

#include "base/macros.h"

struct pfm_model {
	const char *cpu_id; /* a pattern */
	const char *core;
	const char *uncore; /* the prefix of its boxes' tables, or NULL */
	const char *atom;   /* for cpu_atom, or NULL */
};

/* NULL if the CPU is not listed. The installed libpfm4 may lack the tables of a recent one. */
const struct pfm_model *pfm_model_find(const char *cpu_id);
/* Whether a core event's code is one that libpfm4 is known to have wrong. */
bool pfm_model_is_wrong(const char *table, const char *name, uint64_t config);
