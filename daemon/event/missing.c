#include "daemon/event/missing.h"

#include "base/suggest.h"
#include "daemon/event/generic.h"
#include "daemon/event/syntax.h"

/* A search compares thousands of names, so a file of nothing but mistakes gets only so many. */
enum {
	SEARCH_LIMIT = 128
};

/* Vendors join words with dots and underscores. perf and the kernel mostly use dashes. */
static bool looks_like_vendor_name(const char *name)
{
	return strpbrk(name, "._");
}

static bool is_one_of(const char *name, size_t length, const char *const *names)
{
	for (; *names; names++)
		if (strlen(*names) == length && strncasecmp(name, *names, length) == 0)
			return true;
	return false;
}

/* Whether it is the PMU, one of its boxes, or a glob for them all. */
static bool is_hardware_pmu(const char *name)
{
	static const char *const families[] = {
		"cpu_core",    "cpu_atom",    "cpu_lowpower",  "msr",	     "power",
		"power_core",  "cstate_core", "cstate_module", "cstate_pkg", "amd_l3",
		"amd_df",      "amd_umc",     "amd_iommu",     "ibs_op",     "ibs_fetch",
		"armv8_pmuv3", "arm_cmn",     "arm_dsu",       "arm_spe",    "hv_24x7",
		"core_imc",    NULL,
	};
	static const char *const uncore[] = {
		"imc",	 "imc_free_running",
		"cha",	 "cbox",
		"sbox",	 "ubox",
		"ha",	 "arb",
		"clock", "upi",
		"qpi",	 "m2m",
		"m3upi", "m2pcie",
		"iio",	 "iio_free_running",
		"irp",	 "pcu",
		NULL,
	};
	const char *brief = after_prefix(name, "uncore_") ?: name;
	size_t length = MIN(family_length(name), strcspn(name, "*?["));

	length -= length > 0 && name[length - 1] == '_';
	return is_one_of(name, length, families) ||
	       (name + length > brief && is_one_of(brief, (size_t)(name + length - brief), uncore));
}

bool pmu_is_well_known(const char *name)
{
	return streq(name, "cpu") || is_hardware_pmu(name);
}

/* "a, b, c", or "" if none has that family. A NULL family stands for all. */
static const char *name_pmus(const lexicon_array *lexicons, const char *family, struct text *out)
{
	FOR_EACH(lexicon, lexicons)
		if (!family || lexicon_matches(*lexicon, family))
			text_printf(out, "%s%s", out->length ? ", " : "", (*lexicon)->pmu->name);
	return text_string(out);
}

static const char *guest_note(const struct machine *machine)
{
	return machine->virtual ? "; it is a virtual machine, whose hypervisor offers none" : "";
}

struct verdict missing_pmu(struct resolver *resolver, const char *name, struct arena *arena)
{
	const char *family = arena_strndup(arena, name, family_length(name));
	struct suggestion suggestion = { .wanted = name };
	AUTO_TEXT struct text others = { 0 };

	if (streq(name, "cpu") && *name_pmus(&resolver->cores, NULL, &others))
		return VERDICT(arena, STATE_UNKNOWN,
			       "no PMU is named 'cpu'; this machine's cores have %s", others.data);
	if (streq(name, "cpu"))
		return VERDICT(arena, STATE_UNKNOWN, "this machine has no PMU named 'cpu'%s",
			       guest_note(resolver->machine));
	if (*name_pmus(&resolver->lexicons, family, &others))
		return VERDICT(arena, STATE_UNKNOWN, "no PMU is named '%s'; this machine has %s",
			       name, others.data);
	if (is_hardware_pmu(name))
		return VERDICT(arena, STATE_UNSUPPORTED, "this machine has no %s PMU%s", name,
			       guest_note(resolver->machine));
	if (is_glob(name))
		return VERDICT(arena, STATE_UNKNOWN, "no PMU matches '%s'", name);
	FOR_EACH(lexicon, &resolver->lexicons)
		suggestion_offer(&suggestion, (*lexicon)->family);
	return VERDICT(arena, STATE_UNKNOWN, "no PMU or event is named '%s'%s", name,
		       suggestion_phrase(&suggestion));
}

struct verdict missing_vendor_pmu(const struct resolver *resolver, const char *pmu,
				  const char *name, struct arena *arena)
{
	return VERDICT(arena, STATE_UNSUPPORTED, "this machine has no %s PMU to count %s%s", pmu,
		       name, guest_note(resolver->machine));
}

static void offer_generic(void *suggestion, const char *name, UNUSED const char *kind,
			  UNUSED const char *description)
{
	suggestion_offer(suggestion, name);
}

static void offer_vendor(void *suggestion, const char *name, UNUSED const char *description)
{
	suggestion_offer(suggestion, name);
}

static void offer_events(struct resolver *resolver, bool bare, const lexicon_array *lexicons,
			 struct suggestion *suggestion)
{
	/* Intel's uncore has thousands of names, which all start alike. */
	bool uncore = strncasecmp(suggestion->wanted, "unc", 3) == 0;
	const struct lexicon *last = NULL;
	struct error reported_by_the_search;

	if (bare || lexicons->items[0]->pmu->kind == PMU_CORE)
		generic_list(true, offer_generic, suggestion);
	FOR_EACH(each, lexicons) {
		struct lexicon *lexicon = *each;

		if (last && lexicon->pmu->kind != PMU_CORE && streq(lexicon->family, last->family))
			continue;
		last = lexicon;
		FOR_EACH(alias, lexicon_alias_names(lexicon))
			suggestion_offer(suggestion, *alias);
		if (!bare)
			FOR_EACH(key, lexicon_field_names(lexicon))
				suggestion_offer(suggestion, *key);
		if (looks_like_vendor_name(suggestion->wanted) &&
		    uncore == !!after_prefix(lexicon->family, "uncore_"))
			catalogue_list_vendor(resolver, lexicon, offer_vendor, suggestion,
					      &reported_by_the_search);
	}
}

static const char *vendor_remedy(const struct resolver *resolver, struct arena *arena)
{
	return arena_printf(
		arena,
		"%sput this CPU's event tables (Intel's perfmon or Linux's pmu-events) under %s",
		pfm_problem(resolver->pfm) ? "install libpfm4, or " : "",
		*resolver->tables_path ? resolver->tables_path : "the folder that `tables` names");
}

/* "sched:sched_switch" for "sched_switch", or NULL. */
static const char *complete_tracepoint(struct resolver *resolver, const char *name,
				       struct arena *arena)
{
	tracepoint_array found = { 0 };

	if (strchr(name, '_') && !strchr(name, '.') &&
	    tracepoints_open(&resolver->tracepoints, arena).state == STATE_OK)
		tracepoints_match(&resolver->tracepoints, "*", name, arena, &found);
	if (found.count == 0)
		return NULL;
	return arena_printf(arena, "%s:%s", found.items->system, found.items->name);
}

/* A formula reads context-switches as a difference, and so asks for "context". */
static bool was_cut_at_dash(const struct suggestion *suggestion)
{
	const char *rest =
		suggestion->count ? after_prefix(suggestion->names[0], suggestion->wanted) : NULL;

	return rest && *rest == '-';
}

struct verdict missing_event(struct resolver *resolver, const char *pmu,
			     const lexicon_array *lexicons, const char *name, struct arena *arena)
{
	static const char *const tool_events[] = { "duration_time", "user_time", "system_time",
						   NULL };
	const struct machine *machine = resolver->machine;
	bool vendor = looks_like_vendor_name(name) &&
		      (!pmu || may_have_vendor_events(lexicons->items[0]));
	struct suggestion suggestion = { .wanted = name };
	AUTO_TEXT struct text reason = { 0 };
	struct generic generic;

	if (!pmu && is_one_of(name, strlen(name), tool_events))
		return VERDICT(arena, STATE_UNSUPPORTED,
			       "perf measures %s itself, with no counter; a formula has the "
			       "window's length instead",
			       name);
	if (generic_find(name, &generic) == -EINVAL)
		return VERDICT(arena, STATE_UNKNOWN,
			       "no event is named '%s': that cache has no such operation", name);
	if (resolver->searches++ < SEARCH_LIMIT) {
		const char *tracepoint = pmu ? NULL : complete_tracepoint(resolver, name, arena);

		if (tracepoint)
			return VERDICT(arena, STATE_UNKNOWN,
				       "no event is named '%s'; did you mean '%s'?", name,
				       tracepoint);
		offer_events(resolver, !pmu, lexicons, &suggestion);
	}
	if (pmu)
		text_printf(&reason, "the PMU %s has no event or term named '%s'", pmu, name);
	else
		text_printf(&reason, "no event is named '%s'", name);
	if (vendor)
		text_printf(&reason, " on this CPU (%s%s%s)", machine->cpu_id,
			    *machine->cpu_id ? ", " : "", machine->model);
	text_add(&reason, suggestion_phrase(&suggestion));
	if (!pmu && was_cut_at_dash(&suggestion))
		text_add(&reason, " (a formula writes '-' as '\\-')");
	return (struct verdict){
		STATE_UNKNOWN,
		arena_strdup(arena, text_string(&reason)),
		vendor && (suggestion.count == 0 || strchr(name, '.'))
			? vendor_remedy(resolver, arena)
			: NULL,
	};
}

struct verdict missing_tracepoint(struct resolver *resolver, const struct tracepoint *wanted,
				  struct arena *arena)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const char *name = arena_printf(&scratch, "%s:%s", wanted->system, wanted->name);
	struct suggestion suggestion = { .wanted = name };
	tracepoint_array all = { 0 };

	if (is_glob(name))
		return VERDICT(arena, STATE_UNKNOWN, "no tracepoint matches '%s'", name);
	if (resolver->searches++ < SEARCH_LIMIT) {
		tracepoints_match(&resolver->tracepoints, wanted->system, "*", &scratch, &all);
		if (all.count == 0)
			tracepoints_match(&resolver->tracepoints, "*", "*", &scratch, &all);
	}
	FOR_EACH(each, &all)
		suggestion_offer(&suggestion,
				 arena_printf(&scratch, "%s:%s", each->system, each->name));
	return VERDICT(arena, STATE_UNKNOWN, "no tracepoint is named '%s'%s", name,
		       suggestion_phrase(&suggestion));
}
