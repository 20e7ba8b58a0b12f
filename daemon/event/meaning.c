#include "daemon/event/meaning.h"

#include "daemon/event/generic.h"
#include "daemon/event/missing.h"

/* Where a generic event's config names its core PMU. */
enum {
	EXTENDED_TYPE_SHIFT = 32
};

static struct meaning *add_meaning(struct search *search, struct lexicon *lexicon, uint32_t type,
				   uint64_t config)
{
	struct meaning *meaning = ARRAY_PUSH(search->scratch, &search->meanings);

	*meaning = (struct meaning){ .lexicon = lexicon, .type = type, .config = config };
	return meaning;
}

/* For a PMU with a fixed type that sysfs does not show. The kernel has the last word on it. */
static struct lexicon *stand_in(struct search *search, uint32_t type)
{
	struct resolver *resolver = search->resolver;
	struct lexicon *lexicon = ARENA_NEW(search->scratch, struct lexicon, 1);

	*lexicon = lexicon_make(&resolver->machine->stand_ins[type], &resolver->devices,
				search->scratch);
	return lexicon;
}

static void add_on_core(struct search *search, struct lexicon *core, uint32_t type, uint64_t config)
{
	bool generic = type != PERF_TYPE_RAW;

	if (generic && search->resolver->cores.count > 1)
		config |= (uint64_t)core->pmu->type << EXTENDED_TYPE_SHIFT;
	add_meaning(search, core, type, config)->opaque = generic;
}

/* Intel's hybrid CPUs give raw codes to the big cores alone. Arm's take them on every core. */
static void add_on_cores(struct search *search, uint32_t type, uint64_t config)
{
	const lexicon_array *cores = &search->resolver->cores;
	uint32_t named = type == PERF_TYPE_RAW ? type : (uint32_t)(config >> EXTENDED_TYPE_SHIFT);
	struct lexicon *only = named ? catalogue_by_type(search->resolver, named) : NULL;

	if (only && only->pmu->kind == PMU_CORE)
		add_on_core(search, only, type, config);
	else if (named && type != PERF_TYPE_RAW)
		search->verdict =
			VERDICT(search->arena, STATE_UNKNOWN, "no core PMU has the type %u", named);
	else if (cores->count == 0)
		add_on_core(search, stand_in(search, PERF_TYPE_RAW), type, config);
	else
		FOR_EACH(core, cores)
			add_on_core(search, *core, type, config);
}

void search_numbers(struct search *search, uint32_t type, uint64_t config)
{
	struct lexicon *lexicon = catalogue_by_type(search->resolver, type);

	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW)
		add_on_cores(search, type, config);
	else if (lexicon || type < PERF_TYPE_MAX)
		add_meaning(search, lexicon ?: stand_in(search, type), type, config);
	else
		search->verdict =
			VERDICT(search->arena, STATE_UNKNOWN, "no PMU has the type %u", type);
}

static int add_aliases(struct search *search, enum origin origin, const lexicon_array *lexicons,
		       const char *name, struct error *error)
{
	FOR_EACH(lexicon, lexicons) {
		const struct alias *alias;

		if (catalogue_find(search->resolver, origin, *lexicon, name, &alias, error) < 0)
			return -EINVAL;
		if (alias)
			add_meaning(search, *lexicon, (*lexicon)->pmu->type, 0)->alias = alias;
	}
	return 0;
}

/* cycles, r1a or cas_count_read. The cores' meaning hides that of any other PMU. */
static int search_bare_name(struct search *search, const char *name, struct error *error)
{
	struct resolver *resolver = search->resolver;
	struct generic generic;
	uint64_t code;
	bool raw = syntax_parse_raw(name, &code) == 0;

	if (generic_find(name, &generic) == 0) {
		search_numbers(search, generic.type, generic.config);
		FOR_EACH(meaning, &search->meanings)
			meaning->description = generic.description;
		return 0;
	}
	for (enum origin origin = 0; origin < ORIGIN_COUNT && !search->meanings.count; origin++) {
		/* "read" is a raw code only if no PMU has an event of that name. */
		if (raw && (origin != ORIGIN_KERNEL || strpbrk(name, "0123456789")))
			break;
		if (add_aliases(search, origin, &resolver->cores, name, error) < 0)
			return -EINVAL;
		if (!search->meanings.count &&
		    add_aliases(search, origin, &resolver->lexicons, name, error) < 0)
			return -EINVAL;
	}
	if (raw && !search->meanings.count)
		search_numbers(search, PERF_TYPE_RAW, code);
	return 0;
}

/* cpu/r1a/ or cpu_atom/cycles/. */
static void add_builtin(struct search *search, const lexicon_array *lexicons, const char *name)
{
	struct generic generic = { 0 };
	uint64_t code;
	bool raw = syntax_parse_raw(name, &code) == 0;

	if (!raw && generic_find(name, &generic) < 0)
		return;
	FOR_EACH(lexicon, lexicons) {
		const struct pmu *pmu = (*lexicon)->pmu;

		if (raw)
			add_meaning(search, *lexicon, pmu->type, code);
		else if (generic.type == PERF_TYPE_SOFTWARE && pmu->type == PERF_TYPE_SOFTWARE)
			add_meaning(search, *lexicon, pmu->type, generic.config);
		else if (generic.type != PERF_TYPE_SOFTWARE && pmu->kind == PMU_CORE)
			add_on_core(search, *lexicon, generic.type, generic.config);
	}
}

/* The first flag that is no term of these PMUs. */
static const struct term *find_name_term(const term_array *terms, const lexicon_array *lexicons)
{
	FOR_EACH(term, terms) {
		bool known = !term->flag || term_is_ignored(term->key);

		for (size_t i = 0; i < lexicons->count && !known; i++)
			known = lexicon_field(lexicons->items[i], term->key);
		if (!known)
			return term;
	}
	return NULL;
}

static int search_pmus(struct search *search, const lexicon_array *lexicons, struct error *error)
{
	search->by_pmu = true;
	search->name_term = find_name_term(&search->phrase->terms, lexicons);
	if (!search->name_term) {
		FOR_EACH(lexicon, lexicons)
			add_meaning(search, *lexicon, (*lexicon)->pmu->type, 0);
		return 0;
	}

	const char *name = search->name_term->key;

	for (enum origin origin = 0; origin < ORIGIN_COUNT && !search->meanings.count; origin++) {
		if (add_aliases(search, origin, lexicons, name, error) < 0)
			return -EINVAL;
		if (origin == ORIGIN_KERNEL && !search->meanings.count)
			add_builtin(search, lexicons, name);
	}
	if (!search->meanings.count)
		search->verdict = missing_event(search->resolver, search->phrase->head, lexicons,
						name, search->arena);
	return 0;
}

/* A PMU's exact name means it alone, even if others have that name and a number. */
static lexicon_array match_pmus(struct search *search, const char *pattern)
{
	lexicon_array matches = { 0 };

	FOR_EACH(lexicon, &search->resolver->lexicons) {
		if (streq((*lexicon)->pmu->name, pattern))
			return (lexicon_array){ lexicon, 1, 1 };
		if (lexicon_matches(*lexicon, pattern))
			*ARRAY_PUSH(search->scratch, &matches) = *lexicon;
	}
	return matches;
}

static int search_name(struct search *search, struct error *error)
{
	struct resolver *resolver = search->resolver;
	const struct phrase *phrase = search->phrase;
	bool may_be_pmu = phrase->term_text;

	if (may_be_pmu) {
		lexicon_array lexicons = match_pmus(search, phrase->head);

		if (lexicons.count > 0)
			return search_pmus(search, &lexicons, error);
		if (is_glob(phrase->head) || pmu_is_well_known(phrase->head)) {
			search->verdict = missing_pmu(resolver, phrase->head, search->arena);
			return 0;
		}
	}
	if (search_bare_name(search, phrase->head, error) < 0)
		return -EINVAL;
	if (search->meanings.count > 0)
		return 0;

	const char *absent;

	if (catalogue_find_absent(resolver, phrase->head, &absent, error) < 0)
		return -EINVAL;
	if (absent)
		search->verdict = missing_vendor_pmu(resolver, absent, phrase->head, search->arena);
	else if (phrase->terms.count > 0 && !strchr(phrase->head, '.'))
		search->verdict = missing_pmu(resolver, phrase->head, search->arena);
	else
		search->verdict = missing_event(resolver, NULL, &resolver->lexicons, phrase->head,
						search->arena);
	return 0;
}

int search_phrase(struct search *search, struct error *error)
{
	const struct phrase *phrase = search->phrase;

	if (phrase->kind == PHRASE_NAME)
		return search_name(search, error);
	if (phrase->kind == PHRASE_BREAKPOINT)
		search_numbers(search, PERF_TYPE_BREAKPOINT, 0);
	else
		search_numbers(search, phrase->type, phrase->config);
	return 0;
}
