/* The series that change only with the plan. */
#include "daemon/serve/http/metrics.h"

static void write_gauge(struct text *out, enum exposition_format format, const char *name,
			const char *help, const struct text *labels, uint64_t value)
{
	exposition_family(out, format, name, true, help);
	exposition_sample(out, name, labels);
	text_add_integer(out, value);
	text_add_char(out, '\n');
}

/* `level` is what to count of those that are covered, or LEVEL_COUNT for the online CPUs. */
static void write_per_package(struct text *out, enum exposition_format format,
			      const struct plan *plan, const char *name, const char *help,
			      enum level level)
{
	AUTO_TEXT struct text labels = { 0 };

	exposition_family(out, format, name, true, help);
	FOR_EACH(package, &plan->levels[LEVEL_PACKAGE].list) {
		labels.length = 0;
		exposition_number_label(&labels, "package", package->id);
		exposition_sample(out, name, &labels);
		text_add_integer(out,
				 level == LEVEL_COUNT ? package->online : package->counted[level]);
		text_add_char(out, '\n');
	}
}

static void write_constants(struct text *out, enum exposition_format format,
			    const struct plan *plan)
{
	static const char name[] = "pmcmon_formula_constant";
	AUTO_TEXT struct text labels = { 0 };

	if (plan->constants.count > 0)
		exposition_family(out, format, name, true,
				  "What a function in a formula comes to here.");
	FOR_EACH(constant, &plan->constants) {
		labels.length = 0;
		exposition_label(&labels, "function", constant->function);
		exposition_label(&labels, "argument", constant->argument);
		exposition_sample(out, name, &labels);
		text_add_integer(out, constant->value);
		text_add_char(out, '\n');
	}
}

void metrics_write_machine(struct text *out, enum exposition_format format,
			   const struct monitor *monitor)
{
	const struct plan *plan = monitor->plan;
	AUTO_TEXT struct text labels = { 0 };

	exposition_family(out, format, "process_start_time_seconds", true,
			  "When the totals started from zero.");
	exposition_sample(out, "process_start_time_seconds", NULL);
	text_add_fixed(out, monitor->started / MICROSECOND, 6);
	text_add_char(out, '\n');

	exposition_label(&labels, "version", PMCMON_VERSION);
	write_gauge(out, format, "pmcmon_build_info", "The daemon's version.", &labels, 1);
	labels.length = 0;
	exposition_label(&labels, "cpu_id", plan->machine->cpu_id);
	exposition_label(&labels, "model", plan->machine->model);
	exposition_label(&labels, "virtual", plan->machine->virtual ? "true" : "false");
	write_gauge(out, format, "pmcmon_machine_info", "The CPU.", &labels, 1);

	write_per_package(out, format, plan, "pmcmon_cpus_online", "Online CPUs.", LEVEL_COUNT);
	write_per_package(out, format, plan, "pmcmon_cpus_counted", "CPUs that the sums cover.",
			  LEVEL_CPU);
	write_per_package(out, format, plan, "pmcmon_cores_counted", "Cores that they lie in.",
			  LEVEL_CORE);
	write_per_package(out, format, plan, "pmcmon_dies_counted", "Dies that they lie in.",
			  LEVEL_DIE);
	write_gauge(out, format, "pmcmon_smt_active", "1 if CPUs share cores.", NULL, plan->smt_on);
	if (plan->slots)
		write_gauge(out, format, "pmcmon_pipeline_slots",
			    "Operations that a core can issue in a cycle.", NULL, plan->slots);
	write_gauge(out, format, "pmcmon_paused", "1 while the hardware counters are lent out.",
		    NULL, plan->paused);
	write_constants(out, format, plan);
}
