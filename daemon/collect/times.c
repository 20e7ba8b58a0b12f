#include "daemon/collect/times.h"

#include "daemon/collect/counters.h"
#include "daemon/kernel/kernel.h"

static void resize(struct times *times, size_t count)
{
	if (count == times->cpu_count)
		return;
	times_stop(times);
	times->cpu_count = count;
	times->rises = xcalloc(3 * count, sizeof(*times->rises));
	times->proc_before = times->rises + count;
	times->proc_now = times->proc_before + count;
}

/* The time before a new hook was attached is a gap, unless it is the first. */
static void skip_to(struct counters *counters, const struct ledger_entry *entry, uint64_t start)
{
	for (size_t i = entry->first; i < entry->first + entry->count; i++) {
		struct place *place = &counters->ledger.places.items[i];
		struct cell *cell = &counters_cells(counters)[i];

		if (!place->wanted || place->without_counter_since >= start)
			continue;
		if (cell->expected > 0)
			cell->expected += start - place->without_counter_since;
		place->without_counter_since = start;
	}
}

void times_start(struct counters *counters)
{
	const struct plan *plan = counters->plan;
	struct times *times = &counters->times;
	uint32_t wanted = plan_times(plan);

	resize(times, wanted ? plan->machine->cpus.count : 0);
	if (!wanted)
		return;

	uint32_t had_from_proc = times->from_proc;

	times->from_hook = wanted & counters->cgroups->times;
	times->from_proc = proc_times_read(wanted & ~times->from_hook, &times->buffer,
					   times->proc_now, times->cpu_count);

	bool proc_is_new = times->from_proc != had_from_proc;

	if (proc_is_new)
		memcpy(times->proc_before, times->proc_now,
		       times->cpu_count * sizeof(struct cpu_times));
	for (size_t i = 0; i < plan->evsels.count; i++) {
		const struct evsel *evsel = &plan->evsels.items[i];
		struct ledger_entry *entry = &counters->ledger.entries.items[i];

		if (!evsel_is_time(evsel))
			continue;

		uint32_t bit = 1U << evsel->encoding.attr.config;

		for (size_t cell = entry->first; cell < entry->first + entry->count; cell++)
			counters->ledger.places.items[cell].is_time = true;
		if (times->from_hook & bit)
			skip_to(counters, entry, counters->cgroups->hooked_at);
		else if (times->from_proc & bit)
			skip_to(counters, entry, proc_is_new ? kernel_now() : 0);
		else
			entry->open_status = counters->cgroups->without_times;
	}
}

static void take_from_hook(struct times *times, const struct attribution *attribution)
{
	struct account *accounts = attribution_maps(attribution)->cpu_accounts;

	for (size_t cpu = 0; cpu < times->cpu_count; cpu++)
		for (size_t time = 0; time < TIME_COUNT; time++)
			times->rises[cpu].of[time] = attribution_take(&accounts[cpu].words[time]);
}

static void take_from_note(struct times *times, const struct noted_tick *tick)
{
	memset(times->rises, 0, times->cpu_count * sizeof(*times->rises));
	for (size_t i = 0; i < tick->account_count; i++) {
		const struct noted_account *noted = noted_tick_account(tick, i);
		size_t cpu = noted->number - ATTRIBUTION_ACCOUNTS;

		if (noted->number >= ATTRIBUTION_ACCOUNTS && cpu < times->cpu_count)
			memcpy(times->rises[cpu].of, noted->account.words,
			       sizeof(times->rises->of));
	}
}

/* Returns the times that it read. A CPU that was offline until now has no total to start from. */
static uint32_t take_from_proc(struct times *times)
{
	uint32_t found = proc_times_read(times->from_proc, &times->buffer, times->proc_now,
					 times->cpu_count);

	for (size_t cpu = 0; cpu < times->cpu_count; cpu++) {
		struct cpu_times *before = &times->proc_before[cpu], *now = &times->proc_now[cpu];
		bool is_first = before->of[TIME_RUN] == 0 && before->of[TIME_WAIT] == 0;

		for (size_t time = 0; time < TIME_FIRST_BUCKET; time++)
			if (found & 1U << time)
				times->rises[cpu].of[time] =
					is_first ? 0
						 : now->of[time] -
							   MIN(before->of[time], now->of[time]);
		*before = *now;
	}
	return found;
}

static void add_to_cells(struct counters *counters, size_t position, bool counted, uint64_t now)
{
	const struct evsel *evsel = &counters->plan->evsels.items[position];
	const struct ledger_entry *entry = &counters->ledger.entries.items[position];

	for (size_t i = entry->first; i < entry->first + entry->count; i++) {
		struct place *place = &counters->ledger.places.items[i];
		struct cell *cell = &counters_cells(counters)[i];

		if (!place->wanted)
			continue;

		uint64_t elapsed = now - MIN(place->without_counter_since, now);
		uint64_t rise = counters->times.rises[place->cpu].of[evsel->encoding.attr.config];

		place->without_counter_since += elapsed;
		if (counted)
			cell_add(cell, &(struct counts){ 0 },
				 (struct counts){ rise, elapsed, elapsed }, evsel->weight);
		else
			cell_miss(cell, elapsed);
	}
}

void times_collect(struct counters *counters, uint64_t now, const struct noted_tick *tick)
{
	const struct plan *plan = counters->plan;
	struct times *times = &counters->times;
	uint32_t counted = times->from_hook;

	if (times->from_hook && tick)
		take_from_note(times, tick);
	else if (times->from_hook)
		take_from_hook(times, counters->cgroups->attribution);
	if (times->from_proc)
		counted |= take_from_proc(times);
	for (size_t i = 0; times->cpu_count > 0 && i < plan->evsels.count; i++)
		if (evsel_is_time(&plan->evsels.items[i]))
			add_to_cells(counters, i,
				     counted >> plan->evsels.items[i].encoding.attr.config & 1,
				     now);
}

void times_stop(struct times *times)
{
	free(times->rises);
	text_free(&times->buffer);
	*times = (struct times){ 0 };
}
