#include "daemon/serve/http/own_metrics.h"

#include "daemon/serve/cost.h"

static const struct {
	const char *name;
	const char *help;
	bool gauge;
	unsigned decimals;
} own_series[] = {
	{ "process_cpu_seconds_total", "CPU time of the daemon.", false, 9 },
	{ "process_resident_memory_bytes", "Resident memory of the daemon.", true, 0 },
	{ "process_virtual_memory_bytes", "Address space of the daemon.", true, 0 },
	{ "process_open_fds", "Open descriptors.", true, 0 },
	{ "process_max_fds", "The limit on them.", true, 0 },
	{ "process_start_time_seconds", "When the totals started from zero.", true, 6 },
	{ "pmcmon_sweep_seconds_total", "Time spent reading counters.", false, 9 },
	{ "pmcmon_sweeps_total", "Readings of all counters.", false, 0 },
};

static void prepare(struct own_metrics *own, enum exposition_format format)
{
	AUTO_TEXT struct text text = { 0 };

	own->starts = ARENA_NEW(&own->arena, struct piece, LENGTH(own_series));
	for (size_t i = 0; i < LENGTH(own_series); i++) {
		exposition_family(&text, format, own_series[i].name, own_series[i].gauge,
				  own_series[i].help);
		exposition_sample(&text, own_series[i].name, NULL);
		own->starts[i] = piece_keep(&own->arena, &text);
	}
}

void own_metrics_write(struct own_metrics *own, struct text *out, enum exposition_format format,
		       struct piece line_end, const struct frame *frame)
{
	struct cost cost = cost_measure();
	const uint64_t values[LENGTH(own_series)] = {
		cost.cpu_time,	   cost.resident_bytes,	  cost.virtual_bytes,
		cost.descriptors,  cost.descriptor_limit, frame->started / MICROSECOND,
		frame->sweep_time, frame->sweeps,
	};

	if (!own->starts)
		prepare(own, format);
	for (size_t i = 0; i < LENGTH(own_series); i++) {
		text_add_piece(out, own->starts[i]);
		text_add_fixed(out, values[i], own_series[i].decimals);
		if (own_series[i].gauge)
			text_add_char(out, '\n');
		else
			text_add_piece(out, line_end);
	}
}
