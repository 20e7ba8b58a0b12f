#include "daemon/collect/cgroup/cgroups.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/collect/describe.h"
#include "daemon/kernel/kernel.h"
#include "daemon/plan/diagnose.h"

/* The hook's cost is given over at least so long, and at most twice that. */
#define COST_SPAN (5 * SECOND)

_Static_assert((int)CGROUP_EVENT_LIMIT <= (int)ATTRIBUTION_EVENTS, "each event needs a bit");
_Static_assert(CGROUP_COLUMN_LIMIT <= 64, "and so does each column");

static const struct status no_mount = { STATE_UNSUPPORTED, "no cgroup2 is mounted",
					"mount -t cgroup2 none /sys/fs/cgroup/unified" };
const struct status status_no_sched_info = {
	STATE_UNSUPPORTED, "this kernel does not say when a task was queued",
	"use a kernel with CONFIG_SCHED_INFO=y and CONFIG_FAIR_GROUP_SCHED=y"
};

static const struct plan_event *event_of(const struct plan *plan, size_t column)
{
	return &plan->events.items[plan->cgroup_events.items[column]];
}

static bool shows_rows(const struct plan *plan)
{
	return plan->config->cgroups.matches.count > 0;
}

/* A caller's wait-time-others goes by the daemon's rows, though it is not shown them. */
static bool needs_rows(const struct plan *plan)
{
	return shows_rows(plan) || plan_times(plan) & 1U << TIME_WAIT_OTHERS;
}

/* perf's clocks leave out the way from a wake-up to the switch, which cpu.stat has. */
static bool is_clock(const struct plan *plan, const struct evsel *evsel)
{
	return evsel->encoding.pmu != &plan->machine->tool && evsel_is_clock(evsel);
}

struct new_columns {
	struct cgroup_column items[CGROUP_COLUMN_LIMIT];
	struct column_source sources[CGROUP_COLUMN_LIMIT];
	size_t count;
	unsigned counters;
};

static void add_column(struct new_columns *columns, const struct plan *plan,
		       const struct ledger *ledger, const struct plan_event *event,
		       struct arena *arena)
{
	struct column_source *source = &columns->sources[columns->count];
	struct cgroup_column *column = &columns->items[columns->count++];
	const char *key = event->name;

	*column = (struct cgroup_column){ .weight = 1, .counted = event->status.state == STATE_OK };
	*source = (struct column_source){ .is_counter = true, .index = columns->counters };
	FOR_EACH(position, &event->evsels) {
		const struct evsel *evsel = &plan->evsels.items[*position];

		if (position == event->evsels.items)
			key = evsel->key;
		if (evsel_is_time(evsel))
			*source = (struct column_source){
				.index = (unsigned)evsel->encoding.attr.config
			};
		else if (is_clock(plan, evsel))
			*source = (struct column_source){ .index = WORD_ON_CPU };
		column->weight = evsel->weight;
		if (evsel->expected &&
		    (evsel->status.state != STATE_OK ||
		     ledger->entries.items[*position].open_status.state != STATE_OK))
			column->counted = false;
	}
	column->key = arena_strdup(arena, key);
	columns->counters += source->is_counter;
}

static void make_columns(struct new_columns *columns, const struct plan *plan,
			 const struct ledger *ledger, struct arena *arena)
{
	for (size_t i = 0; i < plan->cgroup_events.count; i++)
		add_column(columns, plan, ledger, event_of(plan, i), arena);
	if (plan_has_cgroup_event(plan, plan->wait_event))
		for (size_t evsel = plan->first_bucket; evsel < plan->first_bucket + WAIT_BUCKETS;
		     evsel++)
			add_column(columns, plan, ledger,
				   &(struct plan_event){ .evsels = { &evsel, 1, 1 } }, arena);
}

static void stop(struct cgroups *cgroups)
{
	cgroup_tree_free(TAKE(cgroups->tree));
	attribution_free(TAKE(cgroups->attribution));
}

/* `mount` is NULL if there is none, or no rows are needed. */
static void start(struct cgroups *cgroups, struct cgroups_host host, const char *mount,
		  size_t counters)
{
	cgroups->status = no_mount;
	if (!mount && !plan_times(cgroups->plan))
		return;
	cgroups->cpu_capacity =
		MAX(cgroups->plan->machine->cpus.count, (size_t)sysconf(_SC_NPROCESSORS_CONF));

	enum attribution_kind kind =
		host.take_notes ? ATTRIBUTION_WITH_NOTES : ATTRIBUTION_OF_CGROUPS;
	int r = attribution_new(counters ?: 1, cgroups->cpu_capacity,
				mount ? kind : ATTRIBUTION_OF_CPUS, &cgroups->attribution);

	if (r < 0) {
		cgroups->without_times = diagnose_bpf(&cgroups->arena, r);
		cgroups->status = mount ? cgroups->without_times : no_mount;
		return;
	}
	if (mount) {
		cgroups->status = STATUS_OK;
		cgroups->tree = cgroup_tree_new(
			mount, (struct tree_context){ host, cgroups->attribution, &cgroups->table,
						      cgroups->sources, &cgroups->waits,
						      &cgroups->cpus, &cgroups->lost });
	}
	cgroups->hooked_at = kernel_now();
	cgroups->costs[0] = cgroups->costs[1] = (struct hook_cost){ .time = cgroups->hooked_at };
}

static size_t find_column(const struct cgroups *cgroups, const char *key)
{
	for (size_t i = 0; i < cgroups->column_count; i++)
		if (streq(cgroups->columns[i].key, key))
			return i;
	return NOT_FOUND;
}

/* Events that stay keep their totals. Returns whether any column is new or has moved. */
static bool match_columns(const struct cgroups *cgroups, const struct plan *plan,
			  struct new_columns *columns, size_t *old_columns, struct replan_time time)
{
	/* Without a reload the events are the same, even if the kernel has changed an alias. */
	bool same = cgroups->plan && cgroups->plan->config == plan->config &&
		    columns->count == cgroups->column_count;
	bool moved = columns->count != cgroups->column_count;

	for (size_t i = 0; i < columns->count; i++) {
		struct cgroup_column *column = &columns->items[i];
		size_t old = old_columns[i] = same ? i : find_column(cgroups, column->key);

		column->id = old == NOT_FOUND ? column_new_id() : cgroups->columns[old].id;
		column->selected = old == NOT_FOUND ? time : cgroups->columns[old].selected;
		moved |= old != i;
	}
	return moved;
}

/* Declares `column` as each of the first `count` that has a bit in `columns`. */
#define FOR_EACH_COLUMN(column, columns, count) \
	for (size_t left = (columns), column;   \
	     left && (column = (size_t)__builtin_ctzll(left)) < (count); left &= left - 1)

static void add_fresh_counts(const struct cgroups *cgroups, struct cgroup_row *row)
{
	FOR_EACH_COLUMN(i, row->fresh_columns, cgroups->table.events) {
		struct row_counts *counts = &row->counts[i];

		/* The cgroup was gone before this event was counted. */
		if (counts->cell.state == CELL_IDLE && row->gone && row->users == 0)
			continue;
		if (cgroups->columns[i].counted) {
			cell_add(&counts->cell, &counts->carried, counts->fresh,
				 cgroups->columns[i].weight);
		} else {
			cell_miss(&counts->cell, counts->fresh.enabled);
			counts->carried = (struct counts){ 0 };
		}
		counts->fresh = (struct counts){ 0 };
	}
}

/* Logs only when the losses have doubled, so that a long flood does not fill the log. */
static void log_losses(struct cgroups *cgroups)
{
	if (cgroups->lost <= 2 * cgroups->lost_when_logged)
		return;
	cgroups->lost_when_logged = cgroups->lost;
	log_warning("%" PRIu64
		    " cgroups so far came faster than they could be followed; until they "
		    "were found, their work went to their ancestors' rows",
		    cgroups->lost);
}

static bool overflow_is_in_use(const struct cgroups *cgroups)
{
	if (cgroup_tree_overflow(cgroups->tree) > 0)
		return true;
	return cgroups->table.events > 0 &&
	       cgroups->table.rows.items[ROW_OVERFLOW]->counts->fresh.enabled > 0;
}

static void update_rows(struct cgroups *cgroups, uint64_t now, const struct noted_tick *tick)
{
	struct cgroup_table *table = &cgroups->table;

	cgroup_tree_collect(cgroups->tree, tick);
	log_losses(cgroups);
	if (!cgroups->overflow_was_used && overflow_is_in_use(cgroups))
		table->changed = cgroups->overflow_was_used = true;
	FOR_EACH(row, &table->fresh)
		add_fresh_counts(cgroups, *row);

	size_t before = table->rows.count;

	cgroup_table_expire(table, now, cgroups->plan->config->cgroups.linger);
	if (table->rows.count < before && cgroup_tree_overflow(cgroups->tree) > 0) {
		table->matching_since = (struct replan_time){ now, clock_now(CLOCK_REALTIME) };
		cgroup_tree_rematch(cgroups->tree);
		table->matching_since = (struct replan_time){ 0 };
	}
}

static void give_counters(struct cgroups *cgroups, struct ledger *ledger, int cpu)
{
	int fds[CGROUP_EVENT_LIMIT] = { COUNTER_ABSENT };
	uint64_t changed = 0, taking_turns = 0;

	for (size_t i = 0; i < cgroups->column_count; i++) {
		unsigned slot = cgroups->sources[i].index;

		if (!cgroups->sources[i].is_counter)
			continue;
		fds[slot] = COUNTER_ABSENT;
		FOR_EACH(evsel, &event_of(cgroups->plan, i)->evsels) {
			uint32_t cell = ledger_find(ledger, &ledger->entries.items[*evsel], cpu);

			if (cell == NO_CELL || !ledger->places.items[cell].wanted)
				continue;
			fds[slot] = ledger->places.items[cell].fd;
			changed |= (uint64_t)ledger->places.items[cell].renewed << slot;
			taking_turns |= (uint64_t)ledger->places.items[cell].takes_turns << slot;
		}
	}
	attribution_set_counters(cgroups->attribution, cpu, fds, changed, taking_turns);
}

static void connect_cpus(struct cgroups *cgroups, struct ledger *ledger)
{
	const struct config *config = cgroups->plan->config;

	attribution_maps(cgroups->attribution)->globals->reads_are_budgeted =
		config->cgroups.default_events && !config->cgroups.all_events;
	FOR_EACH_CPU(cpu, &cgroups->cpus)
		if (!cpuset_has(&cgroups->plan->cpus, cpu))
			attribution_set_counters(cgroups->attribution, cpu, NULL, 0, 0);
	cgroups->cpus = cgroups->plan->cpus;
	FOR_EACH_CPU(cpu, &cgroups->cpus)
		give_counters(cgroups, ledger, cpu);
	FOR_EACH(place, &ledger->places)
		place->renewed = false;
}

/* The hook says what the kernel lacks once it has run. */
static void find_times(struct cgroups *cgroups)
{
	const struct plan *plan = cgroups->plan;

	cgroups->times = cgroups->attribution ? (1U << TIME_COUNT) - 1 : 0;
	if (cgroups->attribution && attribution_maps(cgroups->attribution)->globals->lacks_waits) {
		cgroups->times = 1U << TIME_RUN;
		cgroups->without_times = status_no_sched_info;
	} else if (cgroups->attribution && !cgroups->tree) {
		cgroups->times &= ~(1U << TIME_WAIT_OTHERS);
		cgroups->without_times = no_mount;
	}
	for (size_t i = 0; i < cgroups->column_count; i++) {
		struct column_source source = cgroups->sources[i];

		if (!source.is_counter && source.index == TIME_WAIT)
			cgroups->wait_column = i;
		if (!source.is_counter && source.index < TIME_COUNT)
			cgroups->columns[i].counted &= cgroups->times >> source.index & 1;
	}
	if (cgroups->tree && cgroups->times & 1U << TIME_WAIT &&
	    plan_has_cgroup_event(plan, plan->wait_event))
		cgroups->waits.plan = plan;
	else
		waits_clear(&cgroups->waits);
}

static bool needs_new_hook(const struct cgroups *cgroups, const struct plan *plan,
			   const struct new_columns *columns, bool has_rows)
{
	return !cgroups->attribution || has_rows != (cgroups->tree != NULL) ||
	       plan->machine->cpus.count > cgroups->cpu_capacity ||
	       attribution_maps(cgroups->attribution)->globals->events != (columns->counters ?: 1);
}

void cgroups_reconcile(struct cgroups **holder, struct cgroups_host host, const struct plan *plan,
		       struct ledger *ledger, struct replan_time time)
{
	size_t old_columns[CGROUP_COLUMN_LIMIT] = { NOT_FOUND };
	size_t events = plan->cgroup_events.count;
	struct new_columns columns = { 0 };
	struct arena arena = { 0 };

	if (!shows_rows(plan) && !plan_times(plan)) {
		cgroups_free(TAKE(*holder));
		return;
	}

	struct cgroups *cgroups = *holder = *holder ?: xcalloc(1, sizeof(*cgroups));
	bool reloaded = !cgroups->plan || cgroups->plan->config != plan->config;
	AUTO_FREE char *mount = needs_rows(plan) ? cgroup_find_mount() : NULL;

	/* What was charged so far is added under the old events and patterns. */
	if (cgroups->tree) {
		FOR_EACH_CPU(cpu, &cgroups->cpus)
			cgroups_settle(cgroups, cpu);
		update_rows(cgroups, kernel_now(), NULL);
	}

	make_columns(&columns, plan, ledger, &arena);
	if (match_columns(cgroups, plan, &columns, old_columns, time) ||
	    needs_new_hook(cgroups, plan, &columns, mount)) {
		stop(cgroups);
		cgroup_table_set_events(&cgroups->table, old_columns, events,
					columns.count > events && old_columns[events] != NOT_FOUND);
	}
	if (!needs_rows(plan)) {
		waits_clear(&cgroups->waits);
		cgroup_table_free(&cgroups->table);
		cgroups->table = (struct cgroup_table){ .events = events };
	}
	arena_free(&cgroups->arena);
	cgroups->arena = arena;
	cgroups->plan = plan;
	cgroups->column_count = columns.count;
	memcpy(cgroups->columns, columns.items, sizeof(columns.items));
	memcpy(cgroups->sources, columns.sources, sizeof(columns.sources));

	cgroups->table.matching_since = time;
	if (needs_rows(plan) && (reloaded || !cgroups->tree))
		cgroup_table_configure(&cgroups->table,
				       shows_rows(plan) ? plan->config : plan->config->base);
	if (!cgroups->attribution)
		start(cgroups, host, mount, columns.counters);
	else if (reloaded && cgroups->tree)
		cgroup_tree_rematch(cgroups->tree);
	cgroups->table.matching_since = (struct replan_time){ 0 };
	if (cgroups->attribution)
		connect_cpus(cgroups, ledger);
	find_times(cgroups);
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	stop(cgroups);
	waits_clear(&cgroups->waits);
	cgroup_table_free(&cgroups->table);
	arena_free(&cgroups->arena);
	free(cgroups);
}

void cgroups_settle(struct cgroups *cgroups, int cpu)
{
	if (cgroups->attribution && cpuset_has(&cgroups->cpus, cpu))
		attribution_settle(cgroups->attribution, cpu);
}

int cgroups_settle_program(const struct cgroups *cgroups)
{
	return cgroups && cgroups->attribution ? attribution_settle_program(cgroups->attribution)
					       : -1;
}

struct notes *cgroups_notes(const struct cgroups *cgroups)
{
	return cgroups && cgroups->attribution ? attribution_maps(cgroups->attribution)->notes
					       : NULL;
}

static void describe_rows(struct cgroups *cgroups, struct frame_table *table)
{
	bool shown = cgroups && shows_rows(cgroups->plan);

	schema_hold(&table->schema, describe_cgroups(shown ? cgroups : NULL));
	frame_table_resize(table, table->schema->cell_count);
}

void cgroups_describe(struct cgroups *cgroups, struct frame *frame)
{
	describe_rows(cgroups, &frame->tables[TABLE_CGROUPS]);
	schema_hold(&frame->tables[TABLE_WAITS].schema, describe_no_waits());
	frame_table_resize(&frame->tables[TABLE_WAITS], 0);
	frame->hook_share = frame->reads_share = NAN;
	if (!cgroups)
		return;
	cgroups->waits.changed = true;
	FOR_EACH(row, &cgroups->table.rows)
		cgroup_table_mark_fresh(&cgroups->table, *row, ALL_COLUMNS);
}

static void measure_cost(struct cgroups *cgroups, struct frame *frame, uint64_t now)
{
	const struct attribution_cpu *cpus = attribution_maps(cgroups->attribution)->cpus;
	struct hook_cost cost = { .time = now }, *older = &cgroups->costs[0];

	for (size_t cpu = 0; cpu < cgroups->cpu_capacity; cpu++) {
		cost.hook += cpus[cpu].hook_time;
		cost.reads += cpus[cpu].reads_time;
	}
	if (now - cgroups->costs[1].time >= COST_SPAN) {
		cgroups->costs[0] = cgroups->costs[1];
		cgroups->costs[1] = cost;
	}

	double span = (double)(now - older->time ?: 1);

	frame->hook_share = (double)(cost.hook - older->hook) / span;
	frame->reads_share = (double)(cost.reads - older->reads) / span;
}

static void prefetch_cells(const struct cgroups *cgroups, const struct cgroup_row *row,
			   const struct frame_table *table)
{
	FOR_EACH_COLUMN(column, row->fresh_columns, cgroups->column_count)
		prefetch(&table->cells[column * cgroups->table.rows.count + row->position],
			 sizeof(struct cell));
}

/* Buckets have no times, so that one which counted no wait is not rewritten at each sweep. */
static void write_row(const struct cgroups *cgroups, const struct cgroup_row *row, uint64_t columns,
		      struct frame_table *table)
{
	size_t rows = cgroups->table.rows.count, events = cgroups->table.events;

	FOR_EACH_COLUMN(column, columns, cgroups->column_count) {
		struct cell *cell = frame_table_change(table, column * rows + row->position);

		if (column < events)
			*cell = row->counts[column].cell;
		else
			*cell = (struct cell){
				.total = row->buckets[column - events],
				.state = row->counts[cgroups->wait_column].cell.state
			};
	}
}

static void write_tables(struct cgroups *cgroups, struct frame *frame, uint64_t now)
{
	struct frame_table *table = &frame->tables[TABLE_CGROUPS];
	bool is_new = cgroups->table.changed || cgroups->lost != table->schema->lost ||
		      cgroup_tree_overflow(cgroups->tree) != table->schema->overflow;

	if (is_new) {
		describe_rows(cgroups, table);
		FOR_EACH(row, &cgroups->table.rows)
			write_row(cgroups, *row, ALL_COLUMNS, table);
	} else {
		FOR_EACH(row, &cgroups->table.fresh)
			prefetch_cells(cgroups, *row, table);
		FOR_EACH(row, &cgroups->table.fresh)
			write_row(cgroups, *row, (*row)->fresh_columns, table);
	}
	waits_collect(&cgroups->waits, frame, is_new, now);
	cgroups->table.changed = false;
}

void cgroups_collect(struct cgroups *cgroups, struct frame *frame, uint64_t now,
		     const struct noted_tick *tick)
{
	if (cgroups->attribution)
		measure_cost(cgroups, frame, kernel_now());
	if (!cgroups->tree)
		return;
	update_rows(cgroups, now, tick);
	if (shows_rows(cgroups->plan))
		write_tables(cgroups, frame, now);
	FOR_EACH(row, &cgroups->table.fresh)
		(*row)->fresh_columns = 0;
	cgroups->table.fresh.count = 0;
}
