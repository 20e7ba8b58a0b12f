#include "daemon/sample/probes.h"

#include <fcntl.h>
#include <inttypes.h>

#include "daemon/plan/plan.h"
#include "proto/perf_format.h"

enum {
	DEFAULT_FREQUENCY = 4000
};

/* Bits of the architecture's <asm/perf_regs.h>. */
#if defined(__x86_64__)
#define REGISTERS UINT64_C(0xff0fff) /* the kernel refuses DS, ES, FS and GS */
#elif defined(__aarch64__)
#define REGISTERS UINT64_C(0x1ffffffff)
#else
#define REGISTERS UINT64_C(0)
#endif

struct chooser {
	struct probes *probes;
	const struct sampling *sampling;
	struct resolver *resolver;
	uint64_t frequency_limit;
	size_t groups;
	struct error *error;
};

void probes_note(struct probes *probes, const char *note)
{
	if (probes->notes.count == 0 || !streq(probes->notes.items[probes->notes.count - 1], note))
		*ARRAY_PUSH(&probes->arena, &probes->notes) = note;
}

int probes_refuse(const char *name, const struct verdict *verdict, struct error *error)
{
	error_set(error, "cannot sample %s: %s%s%s", name, verdict->reason,
		  verdict->remedy ? "; try: " : "", verdict->remedy ?: "");
	return verdict->state == STATE_UNKNOWN ? -EINVAL : -ENOTSUP;
}

static int refuse(const struct chooser *chooser, const char *name, const char *reason)
{
	return probes_refuse(name, &(struct verdict){ STATE_UNSUPPORTED, reason, NULL },
			     chooser->error);
}

/* The kernel lowers this by itself when interrupts take too long. */
static uint64_t read_frequency_limit(void)
{
	AUTO_TEXT struct text limit = { 0 };

	text_read_file(&limit, AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", 32);
	return strtoull(text_string(&limit), NULL, 10) ?: UINT64_MAX;
}

/* As in perf, an event's own terms beat the flags. */
static void set_rate(struct chooser *chooser, struct probe *probe)
{
	const struct encoding *encoding = probe->encoding;
	bool has_terms = encoding->sample_period || encoding->sample_frequency;
	uint64_t period = has_terms ? encoding->sample_period : chooser->sampling->period;
	uint64_t frequency = has_terms ? encoding->sample_frequency : chooser->sampling->frequency;
	struct perf_event_attr *attr = &probe->attr;
	struct probes *probes = chooser->probes;

	if (period || (!frequency && (attr->type == PERF_TYPE_TRACEPOINT ||
				      attr->type == PERF_TYPE_BREAKPOINT))) {
		attr->sample_period = period ?: 1;
	} else {
		attr->freq = 1;
		attr->sample_freq = MIN(frequency ?: DEFAULT_FREQUENCY, chooser->frequency_limit);
		if (attr->sample_freq < frequency)
			probes_note(
				probes,
				arena_printf(&probes->arena,
					     "sampling at %" PRIu64
					     " Hz, the limit in kernel.perf_event_max_sample_rate",
					     chooser->frequency_limit));
	}
	/* A software event that reports its period ignores a fixed one, and samples every hit. */
	if (attr->freq || attr->sample_period == 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_fields(const struct sampling *sampling, const struct selection *selection,
		       struct perf_event_attr *attr)
{
	attr->sample_id_all = 1;
	attr->sample_type = PERF_TRAILER_FIELDS | PERF_SAMPLE_IP;
	attr->read_format = PERF_FORMAT_ID;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (sampling->call_chains)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (sampling->registers) {
		attr->sample_type |= PERF_SAMPLE_REGS_INTR;
		attr->sample_regs_intr = REGISTERS;
	}
	if (selection->group_reads) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= PERF_FORMAT_GROUP;
	}
}

/* What a configured event calls `name`: a section's one event, or the one with that name=. */
static const struct countable *find_named(struct chooser *chooser, const struct config_event *event,
					  const char *name)
{
	selection_array selections = { 0 };
	struct error ignored;

	if (!(event->name ? streq(event->name, name) : strstr(event->spec, name) != NULL) ||
	    !plan_applies_here(chooser->sampling->machine, event->when) ||
	    resolver_expand(chooser->resolver, event->spec, &chooser->probes->arena, &selections,
			    &ignored) < 0)
		return NULL;
	FOR_EACH(selection, &selections)
		FOR_EACH(member, &selection->members)
			if (event->name || (member->renamed && streq(member->name, name)))
				return member;
	return NULL;
}

/* The configuration's names come first. Of several with one name, the first that resolves counts.
 */
static void prefer_configured(struct chooser *chooser, struct probe *probe)
{
	FOR_EACH(event, &chooser->sampling->config->events) {
		const struct countable *named = find_named(chooser, event, probe->name);

		if (named && (named->verdict.state == STATE_OK ||
			      probe->countable->verdict.state == STATE_UNKNOWN)) {
			probe->countable = named;
			probe->filter = event->filter;
		}
		if (named && named->verdict.state == STATE_OK)
			return;
	}
}

static bool overlap(const struct cpuset *a, const struct cpuset *b)
{
	struct cpuset both = *a;

	cpuset_intersect(&both, b);
	return cpuset_count(&both) > 0;
}

static int add_encoding(struct chooser *chooser, const struct selection *selection,
			struct probe probe)
{
	struct probes *probes = chooser->probes;

	if (probes->all.count == PROBE_LIMIT)
		return fail(chooser->error, "more than the limit of %d events to sample",
			    PROBE_LIMIT);
	probe.attr = probe.encoding->attr;
	probe.group = selection->grouped ? chooser->groups : ++chooser->groups;
	set_fields(chooser->sampling, selection, &probe.attr);
	if (probe.samples)
		set_rate(chooser, &probe);
	else /* perf shows a member's counts with the fields that its own attribute names. */
		probe.attr.sample_type = probes->all.items[probes->all.count - 1].attr.sample_type;
	*ARRAY_PUSH(&probes->arena, &probes->all) = probe;
	return 0;
}

static int add_member(struct chooser *chooser, const struct selection *selection,
		      const struct countable *member)
{
	struct probe probe = {
		.name = member->name,
		.countable = member,
		.weak = selection->weak && !selection->group_reads,
		.samples = !selection->group_reads || member == selection->members.items,
	};
	size_t before = chooser->probes->all.count;
	int r = 0;

	if (!member->renamed)
		prefer_configured(chooser, &probe);
	if (probe.countable->verdict.state != STATE_OK)
		return probes_refuse(probe.name, &probe.countable->verdict, chooser->error);
	for (size_t i = 0; r == 0 && i < probe.countable->encodings.count; i++) {
		probe.encoding = &probe.countable->encodings.items[i];
		if (probe.samples && probe.encoding->pmu->kind == PMU_SHARED)
			return refuse(
				chooser, probe.name,
				"its PMU serves many CPUs and cannot tell which task caused an "
				"event; sample a core event, such as cache-misses");
		if (probe.samples && probe.encoding->needs_slots)
			return refuse(chooser, probe.name, "top-down events can only be counted");
		if (overlap(probe.encoding->pmu->cpus, &chooser->sampling->cpus))
			r = add_encoding(chooser, selection, probe);
	}
	if (r == 0 && chooser->probes->all.count == before)
		return refuse(chooser, probe.name, "none of the chosen CPUs has it");
	return r;
}

static int add_events(struct chooser *chooser)
{
	const string_array *events = &chooser->sampling->events;
	selection_array selections = { 0 };
	int r;

	for (size_t i = 0; i < events->count; i++)
		if (resolver_expand(chooser->resolver, events->items[i], &chooser->probes->arena,
				    &selections, chooser->error) < 0)
			return -EINVAL;
	FOR_EACH(selection, &selections) {
		chooser->groups++;
		FOR_EACH(member, &selection->members)
			if ((r = add_member(chooser, selection, member)) < 0)
				return r;
	}
	return 0;
}

int probes_choose(struct probes *probes, const struct sampling *sampling, struct error *error)
{
	if (sampling->registers && REGISTERS == 0)
		return fail(error, "registers are sampled on x86-64 and arm64 only");

	struct chooser chooser = {
		.probes = probes,
		.sampling = sampling,
		.resolver = resolver_new(sampling->machine, sampling->config->tables),
		.frequency_limit = read_frequency_limit(),
		.error = error,
	};
	int r = add_events(&chooser);

	resolver_free(chooser.resolver);
	return r;
}
