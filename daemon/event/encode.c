#include "daemon/event/encode.h"

#include <inttypes.h>

#include "base/suggest.h"

/* The bits that a list of terms sets, and the fields that it names. */
struct bits {
	uint64_t values[CONFIG_WORDS];
	uint64_t masks[CONFIG_WORDS];
};

static struct verdict unknown_term(struct lexicon *lexicon, const char *key, struct arena *arena)
{
	struct suggestion suggestion = { .wanted = key };
	AUTO_TEXT struct text known = { 0 };

	FOR_EACH(name, lexicon_field_names(lexicon)) {
		suggestion_offer(&suggestion, *name);
		text_printf(&known, "%s, ", *name);
	}
	return VERDICT(arena, STATE_UNKNOWN, "the PMU %s has no term '%s' (it has %sconfig)%s",
		       lexicon->pmu->name, key, text_string(&known),
		       suggestion_phrase(&suggestion));
}

static struct verdict add_term(struct lexicon *lexicon, const struct term *term,
			       struct arena *arena, struct bits *bits)
{
	const struct field *field = lexicon_field(lexicon, term->key);
	uint64_t rest = term->value;

	if (!field && term_is_ignored(term->key))
		return VERDICT_OK;
	if (!field && strcasecmp(term->key, "cpu") == 0)
		return (struct verdict){ STATE_UNSUPPORTED, "an event cannot choose its own CPUs",
					 "cpus = LIST" };
	if (!field)
		return unknown_term(lexicon, term->key, arena);
	if (!field->mask)
		return VERDICT(arena, STATE_UNSUPPORTED,
			       "the format of %s's term '%s' is not understood", lexicon->pmu->name,
			       term->key);
	if (term->word)
		return VERDICT(arena, STATE_UNKNOWN, "%s's term '%s' takes a number, not '%s'",
			       lexicon->pmu->name, term->key, term->word);
	for (uint64_t mask = field->mask; mask && rest; mask &= mask - 1, rest >>= 1)
		if (rest & 1)
			bits->values[field->word] |= mask & -mask;
	if (rest)
		return VERDICT(arena, STATE_UNKNOWN,
			       "%s=%#" PRIx64 " is wider than the %d-bit field of %s", term->key,
			       term->value, __builtin_popcountll(field->mask), lexicon->pmu->name);
	bits->masks[field->word] |= field->mask;
	return VERDICT_OK;
}

static const struct term *find_term(const term_array *terms, const char *key)
{
	FOR_EACH(term, terms)
		if (strcasecmp(term->key, key) == 0)
			return term;
	return NULL;
}

static uint64_t term_value(const term_array *terms, const char *key)
{
	const struct term *term = find_term(terms, key);

	return term ? term->value : 0;
}

static struct verdict add_alias(const struct meaning *meaning, const term_array *given,
				struct arena *arena, struct bits *bits)
{
	const struct alias *alias = meaning->alias;
	AUTO_ARENA struct arena scratch = { 0 };
	AUTO_TEXT struct text missing = { 0 };
	term_array terms = { 0 };
	struct error error;

	if (alias->obstacle)
		return VERDICT(arena, STATE_UNSUPPORTED, "%s cannot be counted: %s", alias->name,
			       alias->obstacle);
	if (syntax_parse_alias(alias->terms, &scratch, &terms, &error) < 0)
		return VERDICT(arena, STATE_UNSUPPORTED,
			       "%s is defined as '%s', which is not understood: %s", alias->name,
			       alias->terms, error.text);
	FOR_EACH(term, &terms) {
		if (term->word && streq(term->word, "?")) {
			if (!find_term(given, term->key))
				text_printf(&missing, ",%s=N", term->key);
			continue;
		}

		struct verdict verdict = add_term(meaning->lexicon, term, &scratch, bits);

		if (verdict.state != STATE_OK)
			return VERDICT(arena, STATE_UNSUPPORTED, "%s is defined as '%s', but %s",
				       alias->name, alias->terms, verdict.reason);
	}
	if (missing.length > 0)
		return VERDICT(arena, STATE_UNKNOWN, "%s needs more terms: %s/%s%s/", alias->name,
			       meaning->lexicon->pmu->name, alias->name, text_string(&missing));
	return VERDICT_OK;
}

static struct verdict combine_terms(const struct meaning *meaning, const struct phrase *phrase,
				    const struct term *name_term, struct arena *arena,
				    uint64_t *configs)
{
	struct bits defined = { .values[0] = meaning->config }, given = { 0 };
	struct verdict verdict =
		meaning->alias ? add_alias(meaning, &phrase->terms, arena, &defined) : VERDICT_OK;

	FOR_EACH(term, &phrase->terms) {
		if (verdict.state != STATE_OK)
			break;
		if (term == name_term)
			continue;
		if (meaning->opaque && !whole_word_field(term->key) &&
		    lexicon_field(meaning->lexicon, term->key))
			return VERDICT(arena, STATE_UNKNOWN,
				       "a generic event cannot take the term '%s'; name one of the "
				       "PMU's own events",
				       term->key);
		verdict = add_term(meaning->lexicon, term, arena, &given);
	}
	for (size_t i = 0; i < CONFIG_WORDS; i++)
		configs[i] = (defined.values[i] & ~given.masks[i]) | given.values[i];
	return verdict;
}

/* Naming any privilege level, or either of guest and host, excludes the others. */
static void apply_modifiers(const struct modifiers *modifiers, struct encoding *encoding)
{
	struct perf_event_attr *attr = &encoding->attr;

	if (modifiers_have(modifiers, "ukh")) {
		attr->exclude_user = !modifiers_have(modifiers, "u");
		attr->exclude_kernel = !modifiers_have(modifiers, "k");
		attr->exclude_hv = !modifiers_have(modifiers, "h");
	}
	if (modifiers_have(modifiers, "GH")) {
		attr->exclude_guest = !modifiers_have(modifiers, "G");
		attr->exclude_host = !modifiers_have(modifiers, "H");
	}
	attr->exclude_idle = modifiers_have(modifiers, "I");
	attr->pinned = modifiers_have(modifiers, "D");
	attr->exclusive = modifiers_have(modifiers, "e");
	attr->precise_ip = modifiers_precision(modifiers);
	encoding->most_precise = modifiers_have(modifiers, "P");
}

/* Event 0 with a umask from 0x80 to 0x87. An Atom core has no `slots`, and counts them alone. */
static bool is_topdown_metric(const struct meaning *meaning, uint64_t config)
{
	return meaning->lexicon->pmu->kind == PMU_CORE && !meaning->opaque &&
	       (config & 0xf8ff) == 0x8000 && lexicon_alias(meaning->lexicon, "slots");
}

static const struct alias *find_units(const struct meaning *meaning, uint64_t config)
{
	static const struct alias clock = { .unit = "ns" }, count = { 0 };

	if (meaning->type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK)
		return &clock;
	return meaning->alias ?: &count;
}

static struct encoding make_encoding(const struct meaning *meaning, const struct phrase *phrase,
				     const uint64_t *configs)
{
	struct encoding encoding = {
		.pmu = meaning->lexicon->pmu,
		.attr = { .size = sizeof(encoding.attr), .type = meaning->type, .config = configs[0], .config1 = configs[1], .config2 = configs[2], },
		.config3 = configs[3],
		.sample_period = term_value(&phrase->terms, "period"),
		.sample_frequency = term_value(&phrase->terms, "freq"),
		.needs_slots = is_topdown_metric(meaning, configs[0]),
	};

	if (phrase->kind == PHRASE_BREAKPOINT) {
		encoding.attr.bp_addr = phrase->breakpoint.address;
		encoding.attr.bp_len = phrase->breakpoint.length;
		encoding.attr.bp_type = phrase->breakpoint.access;
	}
	apply_modifiers(&phrase->modifiers, &encoding);
	return encoding;
}

/* The first encoding describes the event, and the others must agree with it. */
static struct verdict add_encoding(const struct meaning *meaning, struct encoding encoding,
				   struct arena *arena, struct countable *countable)
{
	const struct alias *units = find_units(meaning, encoding.attr.config);
	const char *description = meaning->description ?: units->description;
	const char *unit = alias_base_unit(units, &encoding.scale);

	if (countable->encodings.count == 0) {
		countable->unit = arena_strdup(arena, unit);
		countable->description =
			description && *description ? arena_strdup(arena, description) : NULL;
		countable->gauge = units->gauge;
		countable->per_package = units->per_package;
	} else if (!streq(unit, countable->unit) || units->gauge != countable->gauge) {
		return VERDICT(arena, STATE_UNSUPPORTED,
			       "%s and %s count it in different units; name one of them",
			       countable->encodings.items[0].pmu->name, encoding.pmu->name);
	}
	*ARRAY_PUSH(arena, &countable->encodings) = encoding;
	return VERDICT_OK;
}

struct verdict encode(const struct meaning *meaning, const struct phrase *phrase,
		      const struct term *name_term, struct arena *arena,
		      struct countable *countable)
{
	const char *pmu = meaning->lexicon->pmu->name;
	uint64_t configs[CONFIG_WORDS];

	if (streq(pmu, "kprobe") || streq(pmu, "uprobe"))
		return (struct verdict){
			STATE_UNSUPPORTED,
			"a probe's terms are pointers; define it first, and count its tracepoint",
			"sudo perf probe --add FUNCTION",
		};
	if (modifiers_have(&phrase->modifiers, "R"))
		return VERDICT(arena, STATE_UNSUPPORTED,
			       "the modifier R asks for a sampled latency, which is not a count");

	struct verdict verdict = combine_terms(meaning, phrase, name_term, arena, configs);

	if (verdict.state != STATE_OK)
		return verdict;
	return add_encoding(meaning, make_encoding(meaning, phrase, configs), arena, countable);
}
