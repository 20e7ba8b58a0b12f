/* The rings, fed with made-up marks so that a day takes no time. */
#include "tests/unit/unit.h"

#include "daemon/snapshot/history.h"

enum {
	PACKAGES = 2,
	EVENTS = 50
};

struct fixture {
	struct machine machine;
	struct config *config;
	struct plan *plan;
	struct counters counters;
	struct history history;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
	struct machine *machine = &fixture->machine;
	AUTO_TEXT struct text text = { 0 };
	struct error error;

	machine->sysfs = machine->cpu_id = "/nonexistent";
	machine->stand_ins[PERF_TYPE_SOFTWARE] =
		(struct pmu){ "software", PERF_TYPE_SOFTWARE, .cpus = &machine->online };
	for (int cpu = 0; cpu < PACKAGES; cpu++) {
		*ARRAY_PUSH(&machine->arena, &machine->cpus) =
			(struct machine_cpu){ true, cpu, 0, cpu, cpu };
		cpuset_add(&machine->online, cpu);
	}
	for (int i = 0; i < EVENTS; i++)
		text_printf(&text, "[event e%d]\nspec = cs\n", i);
	fixture->config = config_parse("test", text.data, text.length, &error);
	fixture->plan = plan_build(
		&(struct plan_input){ .config = fixture->config, .machine = machine }, &error);
	fixture->counters.plan = fixture->plan;
	counters_own_tallies(&fixture->counters);
	free(ledger_update(&fixture->counters.ledger, &fixture->counters.marks, fixture->plan, NULL,
			   0));
	history_configure(&fixture->history, fixture->plan);
	history_record(&fixture->history, &fixture->counters);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	history_free(&fixture->history);
	counters_close(&fixture->counters);
	plan_free(fixture->plan);
	config_free(fixture->config);
	arena_free(&fixture->machine.arena);
	free(fixture);
	return 0;
}

static void pass_seconds(struct fixture *fixture, unsigned seconds, uint64_t rate)
{
	while (seconds-- > 0) {
		struct tally *tallies = counters_own_tallies(&fixture->counters);

		for (size_t i = 0; i < fixture->counters.now->count; i++)
			tally_add(&tallies[i], &(struct reading){ 0 },
				  (struct reading){ rate, SECOND, SECOND }, 1);
		fixture->counters.now->time += SECOND;
		fixture->counters.now->wall_time += SECOND;
		history_record(&fixture->history, &fixture->counters);
	}
}

static void a_burst_is_remembered_for_a_day(void **state)
{
	struct fixture *fixture = *state;
	const struct history *history = &fixture->history;

	assert_int_equal(history->series.count, PACKAGES * EVENTS);
	assert_true(history_size(fixture->plan) < 4000000);
	pass_seconds(fixture, 99, 10);
	pass_seconds(fixture, 1, 610);
	assert_near(history_recent_peak(history, 0), 610, 0);
	pass_seconds(fixture, 60, 10);
	assert_near(history_recent_peak(history, 0), 10, 0);
	pass_seconds(fixture, 3440, 10);

	struct span ticks = history_span(history, 15 * MINUTE),
		    minutes = history_span(history, HOUR);
	struct summary summary = span_summary(history, minutes, 7);

	assert_int_equal(ticks.count, 900);
	assert_int_equal(minutes.count, 60);
	assert_near(span_point(history, minutes, 7, 1), 20, 0);
	assert_near(summary.peak, 610, 0);
	assert_near(summary.peak_time, 100 * SECOND, MILLISECOND);
	pass_seconds(fixture, 23 * 3600 + 120, 10);
	minutes = history_span(history, 2 * DAY);
	assert_int_equal(minutes.count, 1440);
	assert_near(span_summary(history, minutes, 7).peak, 10, 0);
}

static void a_suspend_is_a_gap(void **state)
{
	struct fixture *fixture = *state;

	pass_seconds(fixture, 2, 10);
	counters_own_tallies(&fixture->counters);
	fixture->counters.now->wall_time += 5 * SECOND;
	pass_seconds(fixture, 1, 10);

	struct span span = history_span(&fixture->history, MINUTE);

	assert_int_equal(span.count, 8);
	for (size_t row = 0; row < span.count; row++) {
		assert_int_equal(span_time(span, row), (row + 1) * SECOND);
		assert_int_equal(isnan(span_point(&fixture->history, span, 0, row)) != 0,
				 row >= 2 && row < 7);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_burst_is_remembered_for_a_day, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_suspend_is_a_gap, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
