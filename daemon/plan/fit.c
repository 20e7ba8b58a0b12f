/* Whether sources work as one group: by trial or, where nothing may be opened, by a guess. */
#include "daemon/plan/planner.h"

enum {
	INTEL_SLOTS = 0x400
};

struct encoding plan_member_encoding(const struct plan *plan, const index_array *sources,
				     size_t position)
{
	struct encoding encoding = plan->sources.items[sources->items[position]].encoding;

	encoding.attr.pinned = encoding.attr.exclusive = false;
	if (position == 0)
		FOR_EACH (member, sources) {
			encoding.attr.pinned |= plan->sources.items[*member].encoding.attr.pinned;
			encoding.attr.exclusive |=
				plan->sources.items[*member].encoding.attr.exclusive;
		}
	return encoding;
}

static bool has_fixed_counter(const struct encoding *encoding)
{
	const char *cpu_id = encoding->pmu->cpu_id ?: "";
	bool generic = encoding->attr.type == PERF_TYPE_HARDWARE;
	uint32_t code = (uint32_t)encoding->attr.config;

	if (after_prefix(cpu_id, "GenuineIntel"))
		return generic ? code == PERF_COUNT_HW_CPU_CYCLES ||
					 code == PERF_COUNT_HW_INSTRUCTIONS ||
					 code == PERF_COUNT_HW_REF_CPU_CYCLES
			       : encoding->needs_slots || code == INTEL_SLOTS;
	return after_prefix(cpu_id, "0x") && generic && code == PERF_COUNT_HW_CPU_CYCLES;
}

/* The general counters that every CPU of the kind has free, with the NMI watchdog on. */
static size_t guess_counters(const struct pmu *pmu)
{
	const char *cpu_id = pmu->cpu_id ?: "";

	if (after_prefix(cpu_id, "0x"))
		return 6;
	return after_prefix(cpu_id, "AuthenticAMD") ? 5 : 4;
}

int group_fit(const struct planner *planner, const index_array *sources)
{
	const struct plan *plan = planner->plan;
	const struct pmu *hardware = NULL;
	size_t general = 0;

	if (sources->count > GROUP_LIMIT)
		return -E2BIG;
	FOR_EACH (member, sources) {
		const struct encoding *encoding = &plan->sources.items[*member].encoding;

		if (encoding->pmu->kind != PMU_SOFTWARE)
			hardware = encoding->pmu;
		general += encoding->pmu->multiplexed && !has_fixed_counter(encoding);
	}
	if (!hardware || sources->count == 1)
		return 0;
	if (!planner->input->trial)
		return general <= guess_counters(hardware) ? 0 : TRIAL_NEVER_RUNS;

	AUTO_FREE struct encoding *members = xcalloc(sources->count, sizeof(*members));

	for (size_t i = 0; i < sources->count; i++)
		members[i] = plan_member_encoding(plan, sources, i);
	return planner->input->trial(members, sources->count,
				     cpuset_next(plan->sources.items[*sources->items].cpus, 0),
				     true);
}
