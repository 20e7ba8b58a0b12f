#include "client/sampling/tally.h"

#include <inttypes.h>

#include "base/lookup.h"
#include "base/suggest.h"
#include "client/sampling/tasks.h"
#include "client/sampling/timeline.h"

const char *const per_names[PER_COUNT] = {
	"process", "thread", "command", "binary", "cgroup", "cpu", "package",
};

enum {
	/* More records than rings of 512 KiB and 2 MiB hold. */
	USUAL_RING_RECORDS = 16 << 10,
	LARGE_RING_RECORDS = 64 << 10,
	ROUND_LIMIT = 2 << 20,
};

enum {
	NAME_UNKNOWN,
	NAME_IDLE,
	NAME_KERNEL,
	NAME_GUEST,
};

static const char *const fixed_names[] = { "[unknown]", "swapper", "[kernel]", "[guest]" };

/* What one of the stream's events has to one name and id. */
struct account {
	uint32_t event;
	uint32_t name;
	uint64_t id;
	uint64_t samples;
	uint128 period;
};

struct tally {
	struct arena arena;
	struct stream *stream;
	struct tally_options options;

	string_array names;
	struct lookup name_numbers;
	struct pair_map cgroup_names;
	struct tasks tasks;
	struct timeline timeline;
	size_t round_length;
	bool has_rounds;

	ARRAY(struct account) accounts;
	struct pair_map account_numbers;
	ranking_array rankings;
};

static uint32_t number_of_name(struct tally *tally, const char *name)
{
	size_t number = lookup_get(&tally->name_numbers, name);

	if (number == NOT_FOUND) {
		number = tally->names.count;
		name = arena_strdup(&tally->arena, name);
		*ARRAY_PUSH(&tally->arena, &tally->names) = name;
		lookup_set(&tally->name_numbers, &tally->arena, name, number);
	}
	return number;
}

static int32_t package_of(const struct stream *stream, uint32_t cpu)
{
	return cpu < stream->packages.count ? stream->packages.items[cpu] : -1;
}

static uint32_t binary_of(const struct tally *tally, const struct sample *sample)
{
	switch (sample->mode) {
	case PERF_RECORD_MISC_KERNEL:
		return tasks_binary(&tally->tasks, NO_ID, sample->address) ?: NAME_KERNEL;
	case PERF_RECORD_MISC_GUEST_KERNEL:
	case PERF_RECORD_MISC_GUEST_USER:
		return NAME_GUEST;
	default:
		return tasks_binary(&tally->tasks, sample->pid, sample->address);
	}
}

static struct account *account_for(struct tally *tally, uint32_t event, uint32_t name, uint64_t id)
{
	uint64_t key = (uint64_t)event << 32 | name;
	uint64_t number = pair_map_get(&tally->account_numbers, key, id);

	if (number == 0) {
		*ARRAY_PUSH(NULL, &tally->accounts) =
			(struct account){ .event = event, .name = name, .id = id };
		number = *pair_map_at(&tally->account_numbers, key, id) = tally->accounts.count;
	}
	return &tally->accounts.items[number - 1];
}

static void charge(void *context, const struct sample *sample)
{
	struct tally *tally = context;
	const struct tasks *tasks = &tally->tasks;
	uint32_t name = NAME_UNKNOWN;
	uint64_t id = 0;

	switch (tally->options.per) {
	case PER_PROCESS:
		name = tasks_name(tasks, sample->pid) ?: tasks_name(tasks, sample->tid);
		id = (uint64_t)sample->pid << 32 | NO_ID;
		break;
	case PER_THREAD:
		name = tasks_name(tasks, sample->tid);
		id = (uint64_t)sample->pid << 32 | sample->tid;
		break;
	case PER_COMMAND:
		name = tasks_name(tasks, sample->tid);
		break;
	case PER_BINARY:
		name = binary_of(tally, sample);
		break;
	case PER_CGROUP:
		id = sample->cgroup;
		break;
	case PER_CPU:
		id = sample->cpu;
		break;
	default:
		id = (uint32_t)package_of(tally->stream, sample->cpu);
	}

	struct account *account = account_for(tally, sample->event, name, id);

	account->samples++;
	account->period += sample->period;
}

static void apply(void *context, const struct change *change, uint32_t name)
{
	struct tally *tally = context;

	tasks_apply(&tally->tasks, change, name);
}

static void end_round(struct tally *tally)
{
	timeline_end_round(&tally->timeline);
	tally->round_length = 0;
}

static void on_round(void *context)
{
	struct tally *tally = context;

	tally->has_rounds = true;
	end_round(tally);
}

/* Rounds are optional, and without them the timeline would come to hold the whole stream. */
static void bound_round(struct tally *tally)
{
	size_t rings = MAX(tally->stream->ring_count, 2);
	size_t per_ring = tally->has_rounds ? LARGE_RING_RECORDS : USUAL_RING_RECORDS;

	if (++tally->round_length >= MIN(rings * per_ring, ROUND_LIMIT))
		end_round(tally);
}

static bool follows_tasks(const struct tally *tally)
{
	return tally->options.per <= PER_BINARY;
}

static bool is_wanted(const struct tally *tally, uint32_t cpu)
{
	const struct tally_options *options = &tally->options;

	if (options->cpus && (cpu >= CPU_LIMIT || !cpuset_has(options->cpus, (int)cpu)))
		return false;
	return !options->package || *options->package == package_of(tally->stream, cpu);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct tally *tally = context;
	/* Where changes have no times, the order of the stream is all there is to go by. */
	bool timed = sample->time != 0 && tally->stream->events.items->layout.time_from_end > 0;

	if (!is_wanted(tally, sample->cpu))
		return;
	if (timed && follows_tasks(tally)) {
		timeline_add_sample(&tally->timeline, sample);
		bound_round(tally);
	} else {
		charge(tally, sample);
	}
}

static void on_change(void *context, const struct change *change, const char *name)
{
	struct tally *tally = context;

	if (change->kind == CHANGE_CGROUP) {
		if (tally->options.per == PER_CGROUP)
			*pair_map_at(&tally->cgroup_names, change->cgroup, 0) =
				number_of_name(tally, name);
		return;
	}
	/* 0 also stands for every task outside the recorder's PID namespace, so it keeps its name.
	 */
	if (!follows_tasks(tally) || change->pid == 0 ||
	    (change->kind == CHANGE_MAPPING && tally->options.per != PER_BINARY))
		return;

	bool is_kernel = change->pid == NO_ID && after_prefix(name, "[kernel.");
	uint32_t number = is_kernel ? NAME_KERNEL : number_of_name(tally, name);

	if (change->time == 0) {
		apply(tally, change, number);
	} else {
		timeline_add_change(&tally->timeline, change, number);
		bound_round(tally);
	}
}

struct tally *tally_new(struct stream *stream, const struct tally_options *options)
{
	static const struct stream_visitor visitor = { on_sample, on_change, on_round };
	struct tally *tally = xmalloc(sizeof(*tally));

	*tally = (struct tally){
		.stream = stream,
		.options = *options,
		.timeline = { .on_sample = charge, .on_change = apply, .context = tally },
	};
	for (size_t i = 0; i < LENGTH(fixed_names); i++)
		number_of_name(tally, fixed_names[i]);
	apply(tally, &(struct change){ .kind = CHANGE_NAME }, NAME_IDLE);
	stream->visitor = &visitor;
	stream->context = tally;
	return tally;
}

static bool is_chosen(const struct tally *tally, const struct stream_event *event)
{
	return !tally->options.event || streq(tally->options.event, event->name);
}

static int check_fields(const struct tally *tally, const struct stream_event *event,
			struct error *error)
{
	const struct tally_options *options = &tally->options;
	bool needs_package = options->per == PER_PACKAGE || options->package;
	bool needs_cpu = options->per == PER_CPU || options->cpus || needs_package;

	if (needs_cpu && !(event->fields & PERF_SAMPLE_CPU))
		return fail(error,
			    "the samples name no CPU; perf record adds it with --sample-cpu");
	if (needs_package && tally->stream->packages.count == 0)
		return fail(error, "the stream does not say which CPUs are in which package");
	if (options->per == PER_CGROUP && !(event->fields & PERF_SAMPLE_CGROUP))
		return fail(error, "the samples name no cgroup; that takes Linux 5.7, and "
				   "--all-cgroups for perf record");
	if (options->per == PER_BINARY && !(event->fields & PERF_SAMPLE_IP))
		return fail(error, "the samples have no address");
	if (follows_tasks(tally) && !(event->fields & PERF_SAMPLE_TID))
		return fail(error, "the samples name no task");
	return 0;
}

static int check_stream(const struct tally *tally, struct error *error)
{
	struct suggestion suggestion = { .wanted = tally->options.event };
	const struct stream *stream = tally->stream;

	FOR_EACH(event, &stream->events)
		if (event->fields && is_chosen(tally, event) &&
		    check_fields(tally, event, error) < 0)
			return -EINVAL;
	if (!tally->options.event)
		return 0;
	FOR_EACH(event, &stream->events) {
		if (is_chosen(tally, event))
			return 0;
		suggestion_offer(&suggestion, event->name);
	}
	return fail(error, "the stream has no event '%s'%s", tally->options.event,
		    *suggestion_phrase(&suggestion) ? suggestion.phrase
						    : "; without -e, all are ranked");
}

static struct culprit culprit_of(struct tally *tally, const struct account *account)
{
	struct culprit culprit = { tally->names.items[account->name], NO_ID, NO_ID, 0, 0 };
	enum per per = tally->options.per;

	if (per == PER_PROCESS || per == PER_THREAD) {
		culprit.pid = account->id >> 32;
		culprit.tid = (uint32_t)account->id;
	} else if (per == PER_CGROUP) {
		uint64_t name = pair_map_get(&tally->cgroup_names, account->id, 0);

		culprit.name = name ? tally->names.items[name]
				    : arena_printf(&tally->arena, "[id %" PRIu64 "]", account->id);
	} else if (per >= PER_CPU && account->id != NO_ID) {
		culprit.name = arena_printf(&tally->arena, "%" PRIu64, account->id);
	}
	return culprit;
}

static int compare_culprits(const void *first, const void *second)
{
	const struct culprit *a = first, *b = second;

	if (a->period != b->period)
		return a->period > b->period ? -1 : 1;
	if (!streq(a->name, b->name))
		return strverscmp(a->name, b->name);
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return (a->tid > b->tid) - (a->tid < b->tid);
}

/*
 * Gives each event its ranking's position, or NOT_FOUND. One name for several encodings is an event
 * on several core types. The same encoding again is sampled twice, and must not be added up.
 */
static size_t *open_rankings(struct tally *tally)
{
	const struct stream_event *events = tally->stream->events.items;
	size_t *positions = ARENA_NEW(&tally->arena, size_t, tally->stream->events.count);
	struct lookup openers = { 0 };

	for (size_t i = 0; i < tally->stream->events.count; i++) {
		size_t opener = lookup_get(&openers, events[i].name);

		if (!is_chosen(tally, &events[i])) {
			positions[i] = NOT_FOUND;
		} else if (opener != NOT_FOUND && (events[opener].type != events[i].type ||
						   events[opener].config != events[i].config)) {
			positions[i] = positions[opener];
		} else {
			lookup_set(&openers, &tally->arena, events[i].name, i);
			positions[i] = tally->rankings.count;
			ARRAY_PUSH(&tally->arena, &tally->rankings)->event = events[i].name;
		}
	}
	return positions;
}

static void fill_rankings(struct tally *tally, const size_t *positions)
{
	struct pair_map numbers = { 0 };

	FOR_EACH(account, &tally->accounts) {
		size_t position = positions[account->event];

		if (position == NOT_FOUND)
			continue;

		struct ranking *ranking = &tally->rankings.items[position];
		uint64_t *number =
			pair_map_at(&numbers, position << 32 | account->name, account->id);

		if (*number == 0) {
			*ARRAY_PUSH(&tally->arena, &ranking->culprits) = culprit_of(tally, account);
			*number = ranking->culprits.count;
		}
		ranking->culprits.items[*number - 1].samples += account->samples;
		ranking->culprits.items[*number - 1].period += account->period;
		ranking->samples += account->samples;
		ranking->period += account->period;
	}
	pair_map_free(&numbers);
}

const ranking_array *tally_rank(struct tally *tally, struct error *error)
{
	ranking_array *rankings = &tally->rankings;
	size_t kept = 0;

	timeline_flush(&tally->timeline);
	if (check_stream(tally, error) < 0)
		return NULL;
	fill_rankings(tally, open_rankings(tally));
	FOR_EACH(ranking, rankings) {
		if (ranking->samples > 0) {
			qsort(ranking->culprits.items, ranking->culprits.count,
			      sizeof(struct culprit), compare_culprits);
			rankings->items[kept++] = *ranking;
		}
	}
	rankings->count = kept ?: MIN(rankings->count, 1);
	return rankings;
}

void tally_free(struct tally **tally)
{
	if (!*tally)
		return;
	pair_map_free(&(*tally)->cgroup_names);
	pair_map_free(&(*tally)->account_numbers);
	free((*tally)->accounts.items);
	tasks_free(&(*tally)->tasks);
	timeline_free(&(*tally)->timeline);
	arena_free(&(*tally)->arena);
	free(TAKE(*tally));
}
