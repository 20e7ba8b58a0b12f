#include "daemon/query/span.h"

#include <math.h>

#include "daemon/query/past.h"

struct sum {
	uint128 count;
	double amount;
	double measured;
	double running;
};

/* The sums of one domain. Its idle time is added to its events in one go, which is quicker. */
struct domain_sums {
	double presence;
	double idle;
	struct sum *events;
};

static void add_measurements(struct domain_sums *sums, const struct measurement *measurements,
			     size_t count)
{
	for (size_t i = 0; i < count; i++) {
		sums->events[i].count += (uint64_t)measurements[i].count;
		sums->events[i].amount += measurements[i].amount;
		sums->events[i].measured += measurements[i].measured;
		sums->events[i].running += measurements[i].running;
	}
}

static void add_idle_time(const struct past *past, struct domain_sums *domains,
			  const size_t *counted)
{
	for (size_t d = 0; d < past->level->domains.count; d++) {
		for (size_t i = 0; i < past->schema->events.count && domains[d].idle > 0; i++)
			if (counted[i] != NOT_FOUND) {
				domains[d].events[i].measured += domains[d].idle;
				domains[d].events[i].running += domains[d].idle;
			}
		domains[d].idle = 0;
	}
}

static void add_steps(struct past *past, struct domain_sums *domains, struct span_sums *times)
{
	const size_t *counted = NULL;

	while (past_next(past)) {
		if (counted && counted != past->counted)
			add_idle_time(past, domains, counted);
		counted = past->counted;
		if (times->length == 0)
			times->covered.from = past->step.end - past->step.length;
		times->covered.until = past->step.end;
		times->length += past->step.length;
		for (size_t i = 0; i < past->domain_count; i++) {
			size_t domain = past->domains[i];
			double presence = past_presence(past, domain);

			domains[domain].presence += presence;
			if (past_is_idle(past, domain))
				domains[domain].idle += presence;
			else
				add_measurements(&domains[domain], past_measurements(past, domain),
						 past->schema->events.count);
		}
	}
	if (counted)
		add_idle_time(past, domains, counted);
}

static uint64_t nanoseconds(double seconds)
{
	return (uint64_t)rint(fmax(fmin(seconds * 1e9, 0x1p63), 0));
}

/* A gauge's cell has its mean in the finer unit of the blocks. */
static struct cell cell_of(const struct schema_event *event, const struct sum *sum, double presence)
{
	struct cell cell = { .expected = nanoseconds(presence),
			     .measured = nanoseconds(sum->measured),
			     .running = nanoseconds(sum->running),
			     .state = sum->measured > 0 ? CELL_RECORDED : CELL_GAP };

	/* Sums in another order differ in their last digits. */
	if (fabs(presence - sum->measured) <= presence * 1e-9)
		cell.measured = cell.expected;
	if (fabs(presence - sum->running) <= presence * 1e-9)
		cell.running = cell.expected;
	if (presence == 0)
		cell.state = CELL_IDLE;
	else if (event->kind == EVENT_COUNTER)
		cell.total = sum->count * (uint64_t)block_amount_unit(event);
	else if (sum->measured > 0)
		cell.total = (uint128)(__int128)llrint(sum->amount / sum->measured /
						       block_amount_unit(event));
	return cell;
}

static void add_columns(struct frame_table *table, const struct domain_sums *domains)
{
	struct schema *schema = (struct schema *)table->schema;
	size_t rows = schema->rows.count;
	uint32_t *row_of_cell = ARENA_NEW(&schema->arena, uint32_t, rows * schema->events.count);

	schema->row_of_cell = row_of_cell;
	frame_table_resize(table, rows * schema->events.count);
	for (size_t i = 0; i < schema->events.count; i++) {
		struct schema_event *event = &schema->events.items[i];

		*ARRAY_PUSH(&schema->arena, &event->columns) = i;
		*ARRAY_PUSH(&schema->arena, &schema->columns) =
			(struct column){ .first = schema->cell_count, .count = rows };
		for (size_t row = 0; row < rows; row++) {
			table->cells[schema->cell_count] =
				cell_of(event, &domains[row].events[i], domains[row].presence);
			row_of_cell[schema->cell_count++] = (uint32_t)row;
		}
		event->levels = UINT_MAX;
		if (event->kind != EVENT_COUNTER) {
			event->scale *= block_amount_unit(event);
			event->kind = EVENT_GAUGE;
		}
	}
}

static void add_cpus(struct cpuset *all, const char *list)
{
	struct cpuset cpus;

	if (list && cpuset_parse(list, &cpus) == 0)
		cpuset_unite(all, &cpus);
}

struct cpuset level_left_out(const struct schema_level *level)
{
	struct cpuset left_out = { 0 };

	FOR_EACH(domain, &level->domains)
		add_cpus(&left_out, domain->left_out);
	return left_out;
}

static void add_machine(struct schema *schema, const struct schema_level *packages)
{
	struct schema_level *system = &schema->levels.items[schema->system_level];
	struct domain *machine = ARRAY_PUSH(&schema->arena, &system->domains);
	struct cpuset cpus = { 0 }, left_out = level_left_out(packages);

	system->domain_of_row = ARENA_NEW(&schema->arena, unsigned, schema->rows.count);
	system->online = 1;
	FOR_EACH(package, &packages->domains) {
		add_cpus(&cpus, package->cpus);
		machine->counted[LEVEL_CPU] += package->counted[LEVEL_CPU];
	}
	machine->key = "";
	machine->cpus = cpuset_string(&cpus, &schema->arena);
	if (cpuset_count(&left_out) > 0)
		machine->left_out = cpuset_string(&left_out, &schema->arena);
}

static void add_rows(struct schema *schema, const struct domain_sums *domains)
{
	struct schema_level *level = &schema->levels.items[schema->history_level];
	unsigned *domain_of_row = ARENA_NEW(&schema->arena, unsigned, level->domains.count);

	level->domain_of_row = domain_of_row;
	for (size_t i = 0; i < level->domains.count; i++) {
		*ARRAY_PUSH(&schema->arena, &schema->rows) =
			(struct row){ .key = i, .online = true };
		domain_of_row[i] = (unsigned)i;
		level->domains.items[i].unused = domains[i].presence == 0;
		level->online += domains[i].presence > 0;
	}
	if (schema->system_level != NO_LEVEL)
		add_machine(schema, level);
}

static void sum_table(struct frame_table *table, struct past *past, struct span_sums *times)
{
	AUTO_ARENA struct arena arena = { 0 };
	size_t count = past->level->domains.count;
	struct domain_sums *domains = ARENA_NEW(&arena, struct domain_sums, count);

	for (size_t i = 0; i < count; i++)
		domains[i].events = ARENA_NEW(&arena, struct sum, past->schema->events.count);
	add_steps(past, domains, times);
	times->host = past->host;
	schema_hold(&table->schema, past->schema);
	add_rows((struct schema *)table->schema, domains);
	add_columns(table, domains);
}

void span_sum(struct span_sums *sums, struct source *source, struct span span, enum table_id main,
	      unsigned tables)
{
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		struct span wanted = tables & 1U << table ? span : (struct span){ 0 };
		AUTO_PAST struct past *past = past_open(source, table, wanted, true);

		sum_table(&sums->tables[table], past,
			  table == main ? sums : &(struct span_sums){ 0 });
	}
}

struct window span_window(struct span_sums *sums)
{
	struct frame *to = frame_copy(NULL);

	for (size_t i = 0; i < TABLE_COUNT; i++) {
		frame_table_free(&to->tables[i]);
		to->tables[i] = sums->tables[i];
		sums->tables[i] = (struct frame_table){ 0 };
	}
	to->time = sums->length;
	to->wall_time = sums->covered.until;
	to->started = sums->covered.from;

	struct frame *from = frame_copy(to);

	from->time = 0;
	from->wall_time = sums->covered.from;
	for (size_t i = 0; i < TABLE_COUNT; i++)
		for (size_t cell = 0; cell < from->tables[i].cell_count; cell++)
			from->tables[i].cells[cell] = (struct cell){ 0 };
	return (struct window){ from, to };
}

void span_sums_free(struct span_sums *sums)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		frame_table_free(&sums->tables[i]);
}

struct span span_of_last_step(struct source *source, enum table_id table, uint64_t until)
{
	struct span last = { until - MIN(DAY, until), until };

	/* Most stores have a step in the last minute, and then a day need not be read. */
	for (uint64_t length = MINUTE; length < 2 * DAY; length *= 12) {
		struct span span = { until - MIN(length, until), until };
		AUTO_PAST struct past *past = past_open(source, table, span, false);

		while (past_next(past))
			last = (struct span){ past->step.end - past->step.length, past->step.end };
		if (past->step.length > 0)
			break;
	}
	return last;
}
