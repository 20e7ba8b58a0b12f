/* What no single dump shows: a machine that changes between readings, PMU kinds and CPU ids. */
#include "tests/unit/unit.h"

#include "daemon/machine/machine.h"
#include "tests/unit/sysfs_tree.h"

#define AUTO_TREE CLEANUP(tree_remove)
#define AUTO_MACHINE CLEANUP(free_machine)

static void free_machine(struct machine **machine)
{
	machine_free(*machine);
}

static struct machine *read_machine(const struct tree *tree, const char *online,
				    const struct machine *previous)
{
	struct error error;

	tree_write(tree, CPUS "online", online);

	struct machine *machine = machine_read(tree->root, NULL, previous, &error);

	if (!machine) {
		fail_msg("%s\n", error.text);
		abort();
	}
	return machine;
}

static void describe_cpu(const struct tree *tree, int cpu, const char *package,
			 const char *siblings)
{
	AUTO_ARENA struct arena arena = { 0 };

	tree_write(tree, arena_printf(&arena, CPUS "cpu%d/topology/physical_package_id", cpu),
		   package);
	tree_write(tree, arena_printf(&arena, CPUS "cpu%d/topology/thread_siblings_list", cpu),
		   siblings);
}

static void assert_cpus(const struct cpuset *set, const char *list)
{
	AUTO_TEXT struct text text = { 0 };

	cpuset_format(set, &text);
	assert_string_equal(text_string(&text), list);
}

static void cpus_keep_their_ids_through_hotplug(UNUSED void **state)
{
	AUTO_TREE struct tree tree = tree_new();

	describe_cpu(&tree, 2, "36", "2");
	describe_cpu(&tree, 3, "8442", "3");

	AUTO_MACHINE struct machine *first = read_machine(&tree, "2-3", NULL);

	describe_cpu(&tree, 0, "36", "0,2");
	describe_cpu(&tree, 2, "36", "0,2");

	AUTO_MACHINE struct machine *second = read_machine(&tree, "0,2", first);

	assert_cpus(&second->online, "0,2");
	assert_int_equal(second->cpus.count, 4);
	assert_int_equal(second->cpus.items[0].core, 2);
	assert_int_equal(second->cpus.items[2].core, 2);
	assert_false(second->cpus.items[1].known);
	assert_true(second->cpus.items[3].known);
	assert_int_equal(second->cpus.items[3].package, 8442);
}

static void a_cpu_that_leaves_while_it_is_read_gets_no_ids(UNUSED void **state)
{
	AUTO_TREE struct tree tree = tree_new();

	describe_cpu(&tree, 1, "0", "1");

	/* CPUs 0 and 2 have lost their topology since the list was read. */
	AUTO_MACHINE struct machine *first = read_machine(&tree, "0-2", NULL);

	assert_cpus(&first->online, "1");
	assert_int_equal(first->cpus.count, 2);
	describe_cpu(&tree, 2, "1", "2");

	AUTO_MACHINE struct machine *second = read_machine(&tree, "1-2", first);

	assert_int_equal(second->cpus.items[2].package, 1);
}

static void unnamed_packages_stay_package_zero(UNUSED void **state)
{
	AUTO_TREE struct tree tree = tree_new();

	describe_cpu(&tree, 0, "-1", "0");
	describe_cpu(&tree, 1, "-1", "1");

	AUTO_MACHINE struct machine *first = read_machine(&tree, "0", NULL);
	AUTO_MACHINE struct machine *second = read_machine(&tree, "0-1", first);

	assert_int_equal(second->cpus.items[0].package, 0);
	assert_int_equal(second->cpus.items[1].package, 0);
}

static void isolated_cpus_come_from_both_files(UNUSED void **state)
{
	static const char *const cases[][2] = { { "3\n", "1,3" },
						{ "   (null)\n", "1" },
						{ "", "1" } };
	AUTO_TREE struct tree tree = tree_new();

	tree_write(&tree, CPUS "isolated", "1\n");
	for (size_t i = 0; i < LENGTH(cases); i++) {
		tree_write(&tree, CPUS "nohz_full", cases[i][0]);

		AUTO_MACHINE struct machine *machine = read_machine(&tree, "0-3", NULL);

		assert_cpus(&machine->isolated, cases[i][1]);
	}
}

static void pmus_are_classified_and_in_order(UNUSED void **state)
{
	static const struct {
		const char *name;
		enum pmu_kind kind;
		bool multiplexed;
		const char *cpus;
	} expected[] = {
		{ "breakpoint", PMU_SOFTWARE, false, "0-2" },
		{ "cpu_atom", PMU_CORE, true, "2" },
		{ "cpu_core", PMU_CORE, true, "0-1" },
		{ "kprobe", PMU_SOFTWARE, false, "0-2" },
		{ "msr", PMU_SOFTWARE, false, "0-2" },
		{ "power", PMU_SHARED, false, "0" },
		{ "software", PMU_SOFTWARE, false, "0-2" },
		{ "tracepoint", PMU_SOFTWARE, false, "0-2" },
		{ "uncore_iio_free_running_0", PMU_SHARED, false, "0" },
		{ "uncore_imc_2", PMU_SHARED, true, "0" },
		{ "uncore_imc_10", PMU_SHARED, true, "0" },
	};
	AUTO_TREE struct tree tree = tree_new_machine();
	AUTO_MACHINE struct machine *machine = read_machine(&tree, "0-2", NULL);

	assert_string_equal(machine->cpu_id, "GenuineIntel-6-FE-1");
	assert_int_equal(machine->core_pmu_count, 2);
	assert_int_equal(machine->pmus.count, LENGTH(expected));
	for (size_t i = 0; i < LENGTH(expected); i++) {
		const struct pmu *pmu = &machine->pmus.items[i];

		assert_string_equal(pmu->name, expected[i].name);
		assert_int_equal(pmu->kind, expected[i].kind);
		assert_int_equal(pmu->multiplexed, expected[i].multiplexed);
		assert_cpus(pmu->cpus, expected[i].cpus);
	}
}

static void cpu_ids_match_as_in_a_mapfile(UNUSED void **state)
{
	assert_true(cpu_id_matches("GenuineIntel-6-8F-8", "GenuineIntel-6-8F"));
	assert_true(cpu_id_matches("GenuineIntel-6-8F-8", "GenuineIntel-6-(8F|CF)"));
	assert_true(cpu_id_matches("GenuineIntel-6-8F-8", "AuthenticAMD.*|GenuineIntel.*"));
	assert_false(cpu_id_matches("GenuineIntel-6-8F-8", "GenuineIntel-6-8"));
	assert_false(cpu_id_matches("GenuineIntel-6-8F-8", "Intel-6-8F"));
	assert_false(cpu_id_matches("GenuineIntel-6-8F-8", "GenuineIntel-6-(8F"));
	assert_true(cpu_id_matches("GenuineIntel-6-55-7", "GenuineIntel-6-55-[56789ABCDEF]"));
	assert_false(cpu_id_matches("GenuineIntel-6-55-7", "GenuineIntel-6-55-[01234]"));
	assert_false(cpu_id_matches("AuthenticAMD-25-11-1",
				    "AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]])"));
	assert_true(cpu_id_matches("0x00000000411fd491", "0x00000000410fd490"));
	assert_true(cpu_id_matches("0x00000000411fd490", "0x410fd0c0|0x410fd493"));
	assert_false(cpu_id_matches("0x00000000410fd492", "0x00000000410fd493"));
	assert_false(cpu_id_matches("0x00000000410fd4f0", "0x00000000410fd490"));
	assert_true(cpu_id_matches("0x004e1201", "0x004e[[:xdigit:]]{4}"));
	assert_false(cpu_id_matches("", ".*"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpus_keep_their_ids_through_hotplug),
		cmocka_unit_test(a_cpu_that_leaves_while_it_is_read_gets_no_ids),
		cmocka_unit_test(unnamed_packages_stay_package_zero),
		cmocka_unit_test(isolated_cpus_come_from_both_files),
		cmocka_unit_test(pmus_are_classified_and_in_order),
		cmocka_unit_test(cpu_ids_match_as_in_a_mapfile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
