/* Turns terms and modifiers into the attributes of one PMU. */
#pragma once

#include "daemon/event/lexicon.h"
#include "daemon/event/syntax.h"
#include "daemon/event/verdict.h"

/* What a phrase's name stands for on one PMU, before the user's terms and modifiers. */
struct meaning {
	struct lexicon *lexicon;
	uint32_t type;
	uint64_t config;
	bool opaque;		   /* `config` is not laid out by the PMU's formats */
	const struct alias *alias; /* or NULL */
	const char *description;   /* or NULL */
};

/*
 * Appends an encoding to `countable` and sets its unit, or returns why not. `name_term` is the
 * term that named the event, or NULL. The user's terms replace the alias's bits in their fields.
 */
struct verdict encode(const struct meaning *meaning, const struct phrase *phrase,
		      const struct term *name_term, struct arena *arena,
		      struct countable *countable);
