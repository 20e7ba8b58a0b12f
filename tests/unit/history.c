/* The history, fed with made-up frames so that a day takes no time. */
#include "tests/unit/unit.h"

#include "daemon/collect/describe.h"
#include "daemon/collect/scale.h"
#include "daemon/query/peaks.h"
#include "daemon/query/recorder.h"
#include "daemon/query/series.h"
#include "daemon/query/span.h"

enum {
	PACKAGES = 2,
	MOST_EVENTS = 50
};

#define START (20000 * DAY)

struct fixture {
	struct machine machine;
	struct config *config;
	struct plan *plan;
	struct ledger ledger;
	struct frame *now;
	struct recorder recorder;
	struct chart chart;
	struct arena arena;
};

static void own_frame(struct fixture *fixture)
{
	const struct frame *shared = fixture->now;

	fixture->now = frame_copy(shared);
	frame_hold(&shared, NULL);
}

/* Events are e<first> and up. */
static void configure(struct fixture *fixture, int first, int count, const char *more)
{
	struct replan_time time = { 0 };
	AUTO_TEXT struct text text = { 0 };
	struct error error;

	for (int i = first; i < first + count; i++)
		text_printf(&text, "[event e%d]\nspec = cs\n", i);
	text_add(&text, more);
	plan_free(fixture->plan);
	config_free(fixture->config);
	fixture->config = config_parse("test", text.data, text.length, &error);
	fixture->plan = plan_build(
		&(struct plan_input){ .config = fixture->config, .machine = &fixture->machine },
		&error);
	own_frame(fixture);

	struct frame_table *cpus = &fixture->now->tables[TABLE_CPUS];

	free(ledger_update(&fixture->ledger, cpus, fixture->plan, NULL, time));
	schema_hold(&cpus->schema,
		    describe_cpus(fixture->plan, &fixture->ledger, cpus->schema, true, time));
	schema_hold(&fixture->now->tables[TABLE_CGROUPS].schema, describe_cgroups(NULL));
	schema_hold(&fixture->now->tables[TABLE_WAITS].schema, describe_no_waits());
	fixture->now->time = fixture->now->time ?: SECOND;
	fixture->now->wall_time = fixture->now->wall_time ?: START;
	recorder_add(&fixture->recorder, fixture->now, 15 * MINUTE);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
	struct machine *machine = &fixture->machine;

	machine->sysfs = machine->cpu_id = machine->model = "/nonexistent";
	machine->stand_ins[PERF_TYPE_SOFTWARE] =
		(struct pmu){ "software", PERF_TYPE_SOFTWARE, .cpus = &machine->online };
	for (int cpu = 0; cpu < PACKAGES; cpu++) {
		*ARRAY_PUSH(&machine->arena, &machine->cpus) =
			(struct machine_cpu){ true, cpu, 0, cpu, cpu };
		cpuset_add(&machine->online, cpu);
	}
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	recorder_clear(&fixture->recorder);
	frame_hold(&(const struct frame *){ fixture->now }, NULL);
	ledger_free(&fixture->ledger);
	plan_free(fixture->plan);
	config_free(fixture->config);
	arena_free(&fixture->machine.arena);
	chart_free(&fixture->chart);
	arena_free(&fixture->arena);
	free(fixture);
	return 0;
}

/* In each tick the first event counts `first` on each CPU, and the others `rest`. */
static void tick(struct fixture *fixture, unsigned times, uint64_t length, uint64_t first,
		 uint64_t rest)
{
	while (times-- > 0) {
		own_frame(fixture);

		const struct frame_table *cpus = &fixture->now->tables[TABLE_CPUS];

		for (size_t i = 0; i < cpus->cell_count; i++)
			cell_add(&cpus->cells[i], &(struct counts){ 0 },
				 (struct counts){ i < PACKAGES ? first : rest, length, length }, 1);
		fixture->now->time += length;
		fixture->now->wall_time += length;
		recorder_add(&fixture->recorder, fixture->now, 15 * MINUTE);
	}
}

/* The second package's series. Points are ticks as far as those are kept, and else minutes. */
static const struct series *read_last(struct fixture *fixture, uint64_t length)
{
	struct source *source = source_new(recorder_history(&fixture->recorder), false);
	uint64_t now = source_newest(source), step = length > 15 * MINUTE ? MINUTE : 0;
	struct past *past = past_open(source, TABLE_CPUS, (struct span){ now - length, now }, step);

	chart_free(&fixture->chart);
	fixture->chart = (struct chart){ 0 };
	past_select(past, 1);
	for (size_t i = 0; i < past->schema->events.count + past->schema->metrics.count; i++)
		chart_add_series(&fixture->chart, past, 1, i);
	assert_int_equal(chart_fill(&fixture->chart, past, step, &(struct error){ 0 }), 0);
	past_close(&past);
	source_free(source);
	return fixture->chart.series.items;
}

static size_t count_points(struct fixture *fixture, uint64_t length)
{
	return read_last(fixture, length)->points.count;
}

static double recent_peak(struct fixture *fixture)
{
	return *history_recent_peaks(recorder_history(&fixture->recorder), TABLE_CPUS,
				     fixture->now->tables[TABLE_CPUS].schema, &fixture->arena);
}

/* The first event's count on the first package. */
static uint64_t count_in(struct fixture *fixture, uint64_t from, uint64_t until)
{
	struct source *source = source_new(recorder_history(&fixture->recorder), false);
	struct span_sums sums = { 0 };

	span_sum(&sums, source, (struct span){ from, until }, TABLE_CPUS, 1U << TABLE_CPUS);

	uint64_t count = sums.length > 0 ? (uint64_t)sums.tables[TABLE_CPUS].cells->total : 0;

	span_sums_free(&sums);
	source_free(source);
	return count;
}

static void set_clock(struct fixture *fixture, int64_t change)
{
	own_frame(fixture);
	fixture->now->wall_time += (uint64_t)change;
}

static void a_burst_is_remembered_for_a_day(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 3, "[events]\npeak = e0\n");
	tick(fixture, 99, SECOND, 10, 10);
	tick(fixture, 1, SECOND, 610, 610);
	assert_near(recent_peak(fixture), 610, 0);
	tick(fixture, 60, SECOND, 10, 10);
	assert_near(recent_peak(fixture), 10, 0);
	tick(fixture, 3440, SECOND, 10, 10);
	assert_int_equal(count_points(fixture, 15 * MINUTE), 900);

	const struct series *series = &read_last(fixture, HOUR)[2];

	assert_int_equal(series->points.count, 60);
	assert_near(series->points.items[1], 20, 1e-9);
	assert_near(series->peaks.items[1], 610, 0);
	assert_near(series->peak.value, 610, 0);
	assert_near(series->peak.end, START + 100 * SECOND, MILLISECOND);
	assert_int_equal(series->peak.length, SECOND);
	assert_int_equal(series->min.length, MINUTE);
	tick(fixture, 26 * 3600, SECOND, 10, 10);
	assert_in_range(count_points(fixture, 2 * DAY), 1440, 1560);
	assert_near(read_last(fixture, 2 * DAY)[2].peak.value, 10, 0);
}

/* The mean of the ticks' ratios would be 0.68. */
static void a_metric_over_a_span_is_its_formula_over_the_sums(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 2, "[metric ratio]\nformula = e1 / e0\n");
	for (int i = 0; i < 360; i++) {
		tick(fixture, 2, SECOND, 1000000, 2000000);
		tick(fixture, 8, SECOND, 200, 70);
	}
	for (uint64_t length = 10 * SECOND; length <= HOUR; length *= 360) {
		const struct series *ratio = &read_last(fixture, length)[2];

		assert_near(ratio->mean, 4000560.0 / 2001600, 1e-9);
		assert_near(ratio->peak.value, 2, 1e-6);
	}
}

static void a_new_metric_is_worked_out_over_the_old_counts(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 3, "");
	tick(fixture, 5, SECOND, 1, 7);
	configure(fixture, 1, 3,
		  "[metric rate]\nformula = e1 / duration_time / #num_packages\n"
		  "[metric ratio]\nformula = e1 / e2\n");
	tick(fixture, 5, SECOND / 10, 30, 10);

	/* e1, e2, e3, the e0 of before, #num_packages and the two metrics. */
	const struct series *series = read_last(fixture, MINUTE);

	assert_int_equal(series->points.count, 10);
	assert_near(series[0].points.items[0], 7, 0);
	assert_near(series[0].points.items[9], 300, 1e-9);
	assert_true(isnan(series[2].points.items[4]));
	assert_near(series[2].mean, 100, 1e-9);
	assert_near(series[6].points.items[0], 1, 0);
	assert_near(series[6].mean, (35.0 + 150) / (35 + 50), 1e-9);
}

static void a_stall_is_one_long_point_and_no_peak_of_a_second(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 1, "[events]\npeak = e0\n");
	tick(fixture, 3, SECOND, 10, 0);
	tick(fixture, 1, 62 * SECOND, 6200, 0);
	assert_true(isnan(recent_peak(fixture)));
	tick(fixture, 2, SECOND, 20, 0);
	assert_near(recent_peak(fixture), 20, 0);

	const struct series *series = read_last(fixture, 15 * MINUTE);

	assert_near(series->peak.value, 100, 0);
	assert_int_equal(series->peak.length, 62 * SECOND);
}

static void sleep_is_a_gap(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 1, "");
	tick(fixture, 2, SECOND, 10, 0);
	set_clock(fixture, 5 * SECOND);
	fixture->now->slept += 5 * SECOND;
	tick(fixture, 1, SECOND, 10, 0);

	const struct series *series = read_last(fixture, MINUTE);

	assert_int_equal(series->points.count, 4);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(isnan(series->points.items[i]) != 0, i == 2);
	assert_int_equal(fixture->chart.steps.items[2].length, 5 * SECOND);
	assert_int_equal(fixture->chart.steps.items[3].end, START + 8 * SECOND);
	assert_near(series->mean, 10, 0);
}

static void a_clock_that_is_set_back_loses_and_repeats_no_tick(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 1, "");
	tick(fixture, 200, SECOND, 1, 0);
	set_clock(fixture, -(int64_t)(70 * SECOND));
	tick(fixture, 100, SECOND, 1000, 0);
	assert_int_equal(count_in(fixture, 0, START + DAY), 100200);
	assert_int_equal(count_in(fixture, START + 130 * SECOND, START + DAY), 100000);
	assert_int_equal(count_points(fixture, 10 * MINUTE), 300);
	for (size_t i = 0; i < 300; i++)
		assert_int_equal(fixture->chart.steps.items[i].end, START + (i - 69) * SECOND);
}

static void a_clock_that_is_set_forward_leaves_no_gap(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 1, "");
	tick(fixture, 200, SECOND, 1, 0);
	set_clock(fixture, DAY);
	tick(fixture, 100, SECOND, 1000, 0);
	assert_int_equal(count_in(fixture, 0, START + 2 * DAY), 100200);
	assert_int_equal(count_in(fixture, 0, START + DAY + 200 * SECOND), 200);
	assert_int_equal(count_points(fixture, 10 * MINUTE), 300);
	for (size_t i = 0; i < 300; i++)
		assert_int_equal(fixture->chart.steps.items[i].end, START + DAY + (i + 1) * SECOND);
}

static void a_clock_that_is_wrong_for_a_while_leaves_all_in_place(void **state)
{
	struct fixture *fixture = *state;

	configure(fixture, 0, 1, "");
	tick(fixture, 10, SECOND, 1, 0);
	set_clock(fixture, -(int64_t)(10000 * DAY));
	tick(fixture, 10, SECOND, 100, 0);
	set_clock(fixture, 10000 * DAY);
	tick(fixture, 10, SECOND, 10000, 0);
	assert_int_equal(count_in(fixture, START, START + 10 * SECOND), 10);
	assert_int_equal(count_in(fixture, START + 10 * SECOND, START + 20 * SECOND), 1000);
	assert_int_equal(count_in(fixture, START, START + 30 * SECOND), 101010);
	assert_int_equal(count_in(fixture, 0, START + DAY), 101010);
}

/* Minutes serve the middle of a span and ticks its edges. */
static void any_span_has_exactly_the_counts_of_its_ticks(void **state)
{
	struct fixture *fixture = *state;
	uint64_t seed = 3, counts[700], middles[LENGTH(counts)];

	configure(fixture, 0, 2, "");
	for (size_t i = 0; i < LENGTH(counts); i++) {
		uint64_t length = (500 + random_below(&seed, 1000)) * MILLISECOND;

		if (random_below(&seed, 100) == 0)
			configure(fixture, 0, 1 + (int)random_below(&seed, 3), "");
		counts[i] = random_below(&seed, UINT64_C(1) << random_below(&seed, 57));
		middles[i] = fixture->now->wall_time + length / 2;
		tick(fixture, 1, length, counts[i], 5);
	}
	for (int round = 0; round < 300; round++) {
		uint64_t from = START - 9 * SECOND + random_below(&seed, 700000) * MILLISECOND;
		uint64_t until = from + random_below(&seed, 400000) * MILLISECOND, expected = 0;

		for (size_t i = 0; i < LENGTH(counts); i++)
			if (middles[i] >= from && middles[i] < until)
				expected += counts[i];
		assert_int_equal(count_in(fixture, from, until), expected);
	}
}

static void a_day_of_busy_events_is_small_and_idle_ones_cost_nothing(void **state)
{
	struct fixture *fixture = *state;
	const struct timeline *timelines =
		recorder_history(&fixture->recorder)->timelines[TABLE_CPUS];
	uint64_t seed = 1;

	configure(fixture, 0, MOST_EVENTS, "");
	tick(fixture, 3500, SECOND, 0, 0);
	assert_true(timelines[TICKS].open->numbers.length <= 3 * timelines[TICKS].step_count);
	for (int i = 0; i < 3600; i++)
		tick(fixture, 1, SECOND, 0, random_below(&seed, 200000000));
	assert_true(timeline_size(&timelines[TICKS]) + 24 * timeline_size(&timelines[MINUTES]) <
		    3000000);
}

static void packed_numbers_come_back_exactly(UNUSED void **state)
{
	enum {
		WIDTH = 23,
		TRACKS = 6
	};
	uint64_t seed = 2;

	for (int round = 0; round < 40; round++) {
		struct packer writer = { .width = WIDTH, .skippable = round % 2 }, reader = writer;
		AUTO_TEXT struct text packed = { 0 };
		int64_t numbers[TRACKS * WIDTH] = { 0 };
		size_t offset = 0, only = round % 4 == 3 ? 2 : ALL_TRACKS;

		for (size_t step = 0; step < 300; step++) {
			size_t tracks = MIN(step / 20, TRACKS);
			uint64_t length = random_below(&seed, UINT64_MAX) >> step % 64, unpacked;

			uint64_t touched[howmany(TRACKS * WIDTH, 64)] = { 0 };

			for (size_t i = 0; i < tracks * WIDTH; i++) {
				const int64_t kinds[] = { 0, INT64_MIN, INT64_MAX,
							  (int64_t)random_below(&seed,
										UINT64_MAX) >>
								  random_below(&seed, 64) };

				if (random_below(&seed, 1 + i) > 0)
					continue;
				numbers[i] = kinds[random_below(&seed, LENGTH(kinds))];
				touched[i / 64] |= UINT64_C(1) << i % 64;
			}
			pack_step(&writer, &packed, length, numbers,
				  random_below(&seed, 2) ? touched : NULL, tracks);
			assert_true(
				unpack_step(&reader, &packed, &offset, TRACKS, only, &unpacked));
			assert_int_equal(unpacked, length);
			assert_int_equal(offset, packed.length);
			for (size_t i = 0; i < tracks * WIDTH; i++) {
				const int64_t *track = reader.tracks.items[i / WIDTH].numbers;

				if (only == ALL_TRACKS || only == i / WIDTH)
					assert_int_equal(track ? track[i % WIDTH] : 0, numbers[i]);
			}
		}
		packer_free(&writer);
		packer_free(&reader);
	}
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FIXTURE(a_burst_is_remembered_for_a_day),
		WITH_FIXTURE(a_metric_over_a_span_is_its_formula_over_the_sums),
		WITH_FIXTURE(a_new_metric_is_worked_out_over_the_old_counts),
		WITH_FIXTURE(a_stall_is_one_long_point_and_no_peak_of_a_second),
		WITH_FIXTURE(sleep_is_a_gap),
		WITH_FIXTURE(a_clock_that_is_set_back_loses_and_repeats_no_tick),
		WITH_FIXTURE(a_clock_that_is_set_forward_leaves_no_gap),
		WITH_FIXTURE(a_clock_that_is_wrong_for_a_while_leaves_all_in_place),
		WITH_FIXTURE(any_span_has_exactly_the_counts_of_its_ticks),
		WITH_FIXTURE(a_day_of_busy_events_is_small_and_idle_ones_cost_nothing),
		cmocka_unit_test(packed_numbers_come_back_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
