/* Expands phrases into events, and gives each a name that means the same again. */
#include "daemon/event/meaning.h"
#include "daemon/event/missing.h"

struct expansion {
	struct resolver *resolver;
	struct arena *arena;
	selection_array *selections;
	size_t event_count;
	const struct clause *clause;
	bool clause_started; /* its group is the last selection */
};

static struct countable *add_countable(struct expansion *expansion, const struct phrase *phrase,
				       const char *name, struct verdict verdict)
{
	const struct clause *clause = expansion->clause;
	selection_array *selections = expansion->selections;

	if (!clause->grouped || !expansion->clause_started)
		*ARRAY_PUSH(expansion->arena, selections) = (struct selection){
			.grouped = clause->grouped,
			.weak = clause->weak,
			.group_reads = clause->group_reads,
		};
	expansion->clause_started = true;
	expansion->event_count++;

	struct countable *countable =
		ARRAY_PUSH(expansion->arena, &selections->items[selections->count - 1].members);

	countable->name = arena_strdup(expansion->arena, phrase->new_name ?: name);
	countable->renamed = phrase->new_name;
	countable->verdict = verdict;
	countable->unit = "";
	return countable;
}

/* One event from `count` meanings. If any PMU refuses it, none counts: the sum would be short. */
static struct countable *add_sum(struct expansion *expansion, const struct search *search,
				 const char *name, const struct meaning *meanings, size_t count)
{
	struct countable *countable =
		add_countable(expansion, search->phrase, name, search->verdict);

	countable->encodings.items = ARENA_NEW(expansion->arena, struct encoding, count);
	countable->encodings.room = count;
	for (size_t i = 0; i < count && countable->verdict.state == STATE_OK; i++)
		countable->verdict = encode(&meanings[i], search->phrase, search->name_term,
					    expansion->arena, countable);
	if (countable->verdict.state != STATE_OK)
		countable->encodings.count = 0;
	return countable;
}

static bool are_alike(const struct lexicon *a, const struct lexicon *b)
{
	return (a->pmu->kind == PMU_CORE && b->pmu->kind == PMU_CORE) ||
	       streq(a->family, b->family);
}

static bool all_alike(const struct search *search)
{
	FOR_EACH(meaning, &search->meanings)
		if (!are_alike(meaning->lexicon, search->meanings.items[0].lexicon))
			return false;
	return true;
}

/* The phrase with `pmu` in place of its glob, or before its bare name. */
static const char *name_on_pmu(const struct search *search, const char *pmu)
{
	const struct phrase *phrase = search->phrase;
	const char *terms = phrase->term_text;

	if (search->by_pmu)
		return arena_printf(search->scratch, "%s%s", pmu, phrase->tail);
	return arena_printf(search->scratch, "%s/%s%s%s/%s", pmu, phrase->head,
			    phrase->terms.count ? "," : "", phrase->terms.count ? terms : "",
			    phrase->modifiers.letters);
}

/* How many of the meanings from `first` on are a whole family, which its name would select. */
static size_t whole_family(const struct search *search, const struct meaning *first)
{
	const struct meaning *end = search->meanings.items + search->meanings.count, *next = first;
	const char *family = first->lexicon->family;

	FOR_EACH(lexicon, &search->resolver->lexicons) {
		if (!lexicon_matches(*lexicon, family))
			continue;
		if (next == end || next->lexicon != *lexicon ||
		    streq((*lexicon)->pmu->name, family))
			return 0;
		next++;
	}
	return (size_t)(next - first);
}

/* Unlike PMUs count unlike things under one name, so each family gives an event of its own. */
static void add_families(struct expansion *expansion, const struct search *search)
{
	for (size_t i = 0; i < search->meanings.count;) {
		const struct meaning *first = &search->meanings.items[i];
		size_t count = whole_family(search, first);
		const char *pmu = count ? first->lexicon->family : first->lexicon->pmu->name;

		count = count ?: 1;
		add_sum(expansion, search, name_on_pmu(search, pmu), first, count);
		i += count;
	}
}

static void add_ambiguous(struct expansion *expansion, const struct phrase *phrase)
{
	add_countable(expansion, phrase, NULL,
		      VERDICT(expansion->arena, STATE_UNKNOWN,
			      "'%s' selects several events, which cannot share one name",
			      phrase->text));
}

/* Returns false if there is no such tracepoint. */
static bool add_tracepoint(struct expansion *expansion, struct search search,
			   const struct tracepoint *tracepoint)
{
	struct tracepoints *tracepoints = &expansion->resolver->tracepoints;
	struct arena *arena = expansion->arena;
	uint64_t id;

	search.verdict = tracepoints_read_id(tracepoints, tracepoint, arena, &id);
	if (search.verdict.state == STATE_UNKNOWN)
		return false;
	if (search.verdict.state == STATE_OK)
		search_numbers(&search, PERF_TYPE_TRACEPOINT, id);

	const char *name = arena_printf(search.scratch, "%s:%s%s", tracepoint->system,
					tracepoint->name, search.phrase->tail);
	struct countable *countable =
		add_sum(expansion, &search, name, search.meanings.items, search.meanings.count);

	countable->tracepoint.root = arena_strdup(arena, tracepoints->root);
	countable->tracepoint.system = arena_strdup(arena, tracepoint->system);
	countable->tracepoint.name = arena_strdup(arena, tracepoint->name);
	return true;
}

static void add_tracepoints(struct expansion *expansion, const struct search *search)
{
	struct resolver *resolver = expansion->resolver;
	const struct phrase *phrase = search->phrase;
	struct tracepoint wanted = { phrase->head, phrase->tracepoint };
	struct verdict verdict = tracepoints_open(&resolver->tracepoints, expansion->arena);
	tracepoint_array matches = { 0 };
	bool found = false;

	if (verdict.state != STATE_OK) {
		add_countable(expansion, phrase, phrase->text, verdict);
		return;
	}
	if (is_glob(wanted.system) || is_glob(wanted.name))
		tracepoints_match(&resolver->tracepoints, wanted.system, wanted.name,
				  search->scratch, &matches);
	else
		*ARRAY_PUSH(search->scratch, &matches) = wanted;
	if (matches.count > 1 && phrase->new_name) {
		add_ambiguous(expansion, phrase);
		return;
	}
	/* Some of ftrace's own records have a directory and no id. */
	FOR_EACH(match, &matches)
		found |= add_tracepoint(expansion, *search, match);
	if (!found)
		add_countable(expansion, phrase, phrase->text,
			      missing_tracepoint(resolver, &wanted, expansion->arena));
}

static int add_phrase(struct expansion *expansion, const struct phrase *phrase, struct error *error)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct search search = { .resolver = expansion->resolver,
				 .phrase = phrase,
				 .scratch = &scratch,
				 .arena = expansion->arena };

	if (phrase->kind == PHRASE_TRACEPOINT)
		add_tracepoints(expansion, &search);
	else if (search_phrase(&search, error) < 0)
		return -EINVAL;
	else if (all_alike(&search))
		add_sum(expansion, &search, phrase->text, search.meanings.items,
			search.meanings.count);
	else if (phrase->new_name)
		add_ambiguous(expansion, phrase);
	else
		add_families(expansion, &search);
	if (expansion->event_count > EVENT_LIMIT)
		return fail(error, "'%.100s' takes the events past the limit of %d", phrase->text,
			    EVENT_LIMIT);
	return 0;
}

int resolver_expand(struct resolver *resolver, const char *text, struct arena *arena,
		    selection_array *selections, struct error *error)
{
	struct expansion expansion = { .resolver = resolver,
				       .arena = arena,
				       .selections = selections };
	AUTO_ARENA struct arena scratch = { 0 };
	size_t count_before = selections->count;
	clause_array clauses = { 0 };

	if (syntax_parse(text, &scratch, &clauses, error) < 0)
		return -EINVAL;
	FOR_EACH(selection, selections)
		expansion.event_count += selection->members.count;
	FOR_EACH(clause, &clauses) {
		expansion.clause = clause;
		expansion.clause_started = false;
		FOR_EACH(phrase, &clause->phrases) {
			if (add_phrase(&expansion, phrase, error) < 0) {
				selections->count = count_before;
				return -EINVAL;
			}
		}
	}
	return 0;
}
