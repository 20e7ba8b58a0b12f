/* A sparse table takes short cuts in copying frames and in the history. They change no result. */
#include "tests/unit/unit.h"

#include "daemon/query/catalogue.h"
#include "daemon/query/recorder.h"
#include "daemon/query/status.h"

enum {
	ROWS = 12,
	EVENTS = 3,
	CELLS = ROWS * EVENTS,
	TICKS_RECORDED = 1500,
	HELD_FRAMES = 2 * MOST_SHARING_TABLES,
};

struct recording {
	struct recorder recorder;
	const struct frame *frames[HELD_FRAMES];
	struct frame *latest;
};

static struct schema_event *add_event(struct schema *schema, const char *name)
{
	static const struct event_health counted;
	struct schema_event *event = ARRAY_PUSH(&schema->arena, &schema->events);

	*event = (struct schema_event){ name,
					name,
					"",
					.scale = 1,
					.levels = UINT_MAX,
					.cpu_event = RECORDED_EVENT,
					.health = &counted };
	return event;
}

static void describe(struct frame_table *table, bool is_sparse)
{
	struct schema *schema = (struct schema *)table->schema;
	struct arena *arena = &schema->arena;
	uint32_t *row_of_cell = ARENA_NEW(arena, uint32_t, CELLS);

	for (size_t row = 0; row < ROWS; row++) {
		const char *path = arena_printf(arena, "/%zu", row);

		*ARRAY_PUSH(arena, &schema->levels.items->domains) = (struct domain){
			.key = path, .name = path, .cpus = "0-1", .counted[LEVEL_CPU] = 2
		};
		ARRAY_PUSH(arena, &schema->rows)->key = row;
	}
	for (size_t i = 0; i < EVENTS; i++) {
		*ARRAY_PUSH(arena, &add_event(schema, arena_printf(arena, "e%zu", i))->columns) = i;
		*ARRAY_PUSH(arena, &schema->columns) = (struct column){ .first = i * ROWS, ROWS };
	}
	add_event(schema, "cpu")->kind = EVENT_SIZE;
	schema->named_events = EVENTS;
	schema->is_sparse = is_sparse;
	schema->row_of_cell = schema->levels.items->domain_of_row = row_of_cell;
	frame_table_resize(table, CELLS);
	for (size_t i = 0; i < CELLS; i++) {
		row_of_cell[i] = i % ROWS;
		table->cells[i] = (struct cell){ .state = CELL_COUNTING };
	}
}

static void start(struct recording *recording, bool is_sparse)
{
	struct frame *frame = recording->latest = frame_copy(NULL);

	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		frame->tables[table].schema = catalogue_empty_schema(table);
	describe(&frame->tables[TABLE_CGROUPS], is_sparse);
	frame->time = frame->wall_time = DAY;
	recorder_add(&recording->recorder, frame, DAY);
}

/* The first rows are often busy and the last hardly ever. Now and then a cell has a gap. */
static void change_cell(struct frame *frame, size_t position, uint64_t *seed)
{
	struct frame_table *table = &frame->tables[TABLE_CGROUPS];
	struct cell cell = table->cells[position];

	if (random_below(seed, UINT64_C(1) << position % ROWS) > 0)
		return;
	cell.state = random_below(seed, 200) == 0 ? CELL_GAP : CELL_COUNTING;
	if (position % ROWS > ROWS / 2)
		cell.state = CELL_COUNTING;
	cell.total += random_below(seed, 1000);
	cell.expected += MILLISECOND;
	cell.measured += MILLISECOND;
	cell.running += MILLISECOND >> random_below(seed, 2);
	*frame_table_change(table, position) = cell;
}

static void sweep(struct recording *recording, uint64_t seed)
{
	const struct frame *old = recording->latest;
	struct frame *frame = recording->latest = frame_copy_for_sweep(old);

	frame_hold(&recording->frames[random_below(&seed, HELD_FRAMES)], old);
	frame_hold(&old, NULL);
	frame->sweeps++;
	frame->wall_time = frame->time += SECOND;
	for (size_t i = 0; i < CELLS; i++)
		change_cell(frame, i, &seed);
	recorder_add(&recording->recorder, frame, DAY);
}

static void finish(struct recording *recording)
{
	recorder_clear(&recording->recorder);
	for (size_t i = 0; i < HELD_FRAMES; i++)
		frame_hold(&recording->frames[i], NULL);
	frame_hold(&(const struct frame *){ recording->latest }, NULL);
	frames_trim();
}

static void assert_same_numbers(const struct block *one, const struct block *other)
{
	assert_true(one->numbers.length > 0);
	assert_int_equal(one->numbers.length, other->numbers.length);
	assert_memory_equal(one->numbers.data, other->numbers.data, one->numbers.length);
}

/* The dense one is also asked for its history at each tick, and so never has a backlog. */
static void the_history_is_that_of_a_dense_table(UNUSED void **state)
{
	struct recording sparse = { 0 }, dense = { 0 };

	start(&sparse, true);
	for (uint64_t tick = 0; tick < TICKS_RECORDED; tick++)
		sweep(&sparse, tick);
	start(&dense, false);
	for (uint64_t tick = 0; tick < TICKS_RECORDED; tick++) {
		sweep(&dense, tick);
		recorder_history(&dense.recorder);
	}
	for (enum resolution resolution = 0; resolution < RESOLUTION_COUNT; resolution++) {
		const struct timeline *one =
			&recorder_history(&sparse.recorder)->timelines[TABLE_CGROUPS][resolution];
		const struct timeline *other =
			&recorder_history(&dense.recorder)->timelines[TABLE_CGROUPS][resolution];

		assert_int_equal(one->full.count, other->full.count);
		for (size_t i = 0; i < one->full.count; i++)
			assert_same_numbers(one->full.items[i], other->full.items[i]);
		assert_same_numbers(one->open, other->open);
	}
	finish(&sparse);
	finish(&dense);
}

static void assert_same_cells(const struct frame *one, const struct frame *other)
{
	const struct cell *cells = frame_table_cells(&one->tables[TABLE_CGROUPS]);

	for (size_t i = 0; i < CELLS; i++)
		assert_memory_equal(&cells[i], &other->tables[TABLE_CGROUPS].cells[i],
				    offsetof(struct cell, state) + sizeof(enum cell_state));
}

/* Frames are released and read in any order, and now and then the latest stops sharing. */
static void an_earlier_frame_keeps_its_cells(UNUSED void **state)
{
	struct recording sparse = { 0 }, dense = { 0 };
	uint64_t seed = 1;

	start(&sparse, true);
	start(&dense, false);
	for (uint64_t tick = 0; tick < TICKS_RECORDED; tick++) {
		size_t held = random_below(&seed, 3 * HELD_FRAMES);

		sweep(&sparse, tick);
		sweep(&dense, tick);
		if (held < HELD_FRAMES && sparse.frames[held])
			assert_same_cells(sparse.frames[held], dense.frames[held]);
		if (tick % 100 == 99)
			frame_table_resize(&sparse.latest->tables[TABLE_CGROUPS], CELLS);
	}
	finish(&sparse);
	finish(&dense);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_history_is_that_of_a_dense_table),
		cmocka_unit_test(an_earlier_frame_keeps_its_cells),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
