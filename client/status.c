#include <math.h>

#include "base/terminal.h"
#include "client/format.h"
#include "client/lease.h"
#include "client/simple_verb.h"
#include "client/table.h"

static void add_row(struct table *table, const char *title)
{
	table_row(table);
	table_cell(table, title);
	table_colour(table, COLOUR_BOLD);
}

static void add_list(struct table *table, const char *title, const string_array *names)
{
	AUTO_TEXT struct text list = { 0 };

	text_add_list(&list, names, SIZE_MAX);
	add_row(table, title);
	table_cell(table, list.length ? text_string(&list) : "none");
}

static void add_setup(struct table *table, const struct daemon_status *status)
{
	add_row(table, "Machine");
	table_cellf(table, "%s%s%s, CPUs %s", status->cpu_model, *status->cpu_model ? ", " : "",
		    format_plural(status->packages, "package").text, status->cpus);
	if (*status->left_out) {
		add_row(table, "Left out");
		table_cellf(table, "CPUs %s", status->left_out);
	}
	if (status->guests_left_out) {
		add_row(table, "Left out");
		table_cell(table, "virtual machines, from hardware events");
	}
	add_list(table, "Files", &status->files);
	add_list(table, "Profiles", &status->profiles);
	add_row(table, "HTTP");
	if (*status->listen)
		table_cellf(table, "%s, by %s", status->listen, status->export_level);
	else
		table_cell(table, "off");
	add_row(table, "Sweeps");
	table_cellf(table, "%s%s, %s", status->interval > 0 ? "every " : "on request",
		    status->interval > 0 ? format_span(status->interval).text : "",
		    status->reads_by_bpf ? "through BPF" : "with a read for each group");
	add_row(table, "Counters");
	table_cellf(table, "%.0f in %s; %s on each CPU", status->counters,
		    format_plural(status->groups, "group").text,
		    format_plural(status->hardware_counters, "hardware counter").text);
}

static void add_cgroups(struct table *table, const struct daemon_status *status)
{
	if (!*status->cgroups.state)
		return;
	add_row(table, "Cgroups");
	if (!streq(status->cgroups.state, "ok"))
		table_cellf(table, "%s: %s", status->cgroups.state, status->cgroups.reason);
	else if (status->cgroups.overflow > 0)
		table_cellf(table, "%.0f, and %.0f past the limit", status->cgroups.count,
			    status->cgroups.overflow);
	else
		table_cellf(table, "%.0f", status->cgroups.count);
	if (status->cgroups.lost > 0) {
		add_row(table, "");
		table_cellf(table, "%.0f found late or never; other rows have their first counts",
			    status->cgroups.lost);
	}
}

static void add_store(struct table *table, const struct daemon_status *status)
{
	const char *problem = status->store.problem;

	add_row(table, "Store");
	if (!*status->store.path) {
		table_cell(table, "none, so a restart erases the past");
		return;
	}
	table_cellf(table, "%s, %s%s%s", status->store.path,
		    format_amount(status->store.bytes, "bytes").text,
		    *problem ? "; not being written: " : "", problem);
}

static void add_cost(struct table *table, const struct daemon_status *status)
{
	double cpu = status->cost.cpu_seconds, sweeps = status->cost.sweeps;

	add_row(table, "Cost");
	table_cellf(table, "%s of CPU time (%s of a CPU), %s resident", format_span(cpu).text,
		    format_quantity(100 * cpu / status->uptime, "%").text,
		    format_amount(status->cost.resident_bytes, "bytes").text);
	add_row(table, "");
	table_cellf(table, "%s of %s each, %s", format_plural(sweeps, "sweep").text,
		    format_span(status->cost.sweep_seconds / sweeps).text,
		    format_plural(status->cost.connections, "connection").text);
	if (status->cost.noted_sweeps > 0) {
		add_row(table, "");
		table_cellf(table, "%.0f of the sweeps were noted by the kernel",
			    status->cost.noted_sweeps);
	}
	if (isnan(status->cost.hook_share))
		return;
	add_row(table, "Hook");
	table_cellf(table, "%s of a CPU at context switches, and %s for its reads of counters",
		    format_quantity(100 * status->cost.hook_share, "%").text,
		    format_quantity(100 * status->cost.reads_share, "%").text);
}

static void print_status(const struct daemon_status *status)
{
	AUTO_TABLE struct table table = { 0 };

	terminal_print(0, "pmcmond %s on %s%spid %.0f%sup %s", status->version, status->host,
		       terminal_dot(), status->pid, terminal_dot(),
		       format_span(status->uptime).text);
	table_column(&table, "", COLUMN_LEFT);
	table_column(&table, "", COLUMN_PROSE);
	add_setup(&table, status);
	add_cgroups(&table, status);
	add_store(&table, status);
	FOR_EACH(lease, &status->leases) {
		AUTO_TEXT struct text description = { 0 };

		lease_describe(lease, &description);
		add_row(&table, "Paused by");
		table_cell(&table, text_string(&description));
	}
	add_cost(&table, status);
	add_row(&table, "Access");
	table_cell(&table,
		   status->privileged ? "privileged" : "unprivileged: no more than /metrics shows");
	putchar('\n');
	table_print(&table);
	print_item_states(&status->events, true);
	print_item_states(&status->metrics, true);
}

int verb_status(struct client *client)
{
	return simple_verb_run(
		client,
		"Prints how the daemon is set up, the state of each event, who has paused it\n"
		"and what it costs.",
		"Status", print_status);
}
