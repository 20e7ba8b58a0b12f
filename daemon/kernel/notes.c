#include "daemon/kernel/notes.h"

#include <sched.h>

#include "base/duration.h"
#include "daemon/kernel/bpf.h"

enum {
	NOTEBOOK,
	COUNTERS,
	COUNTS,
	ACCOUNTS,
	CHARGES,
	TIMERS, /* they run for as long as it is open */
	MAKE_TIMERS,
	PART_COUNT
};

enum {
	MOST_ACCOUNTS = 4096
};

/* As in notes.bpf.c. */
struct capacity {
	uint32_t cpus, slots, accounts;
};

struct notes {
	struct capacity capacity;
	size_t events;
	int counters;
	size_t used_slots;
	unsigned holds;
	struct attribution_cpu *cpus;
	struct notebook *book;
	const uint64_t *counts;
	const struct noted_account *accounts;
	const struct charge *charges;
	mapping_array mappings;
};

/* With more busy cgroups than fit, the daemon is woken sooner. */
static struct capacity capacity_for(size_t cpus)
{
	return (struct capacity){ cpus, 64 + 16 * cpus, MIN(448 + 64 * cpus, MOST_ACCOUNTS) };
}

void notes_request(struct bpf_request *request, size_t first, size_t events, size_t cpus)
{
	struct capacity capacity = capacity_for(cpus);
	const struct bpf_part parts[PART_COUNT] = {
		[NOTEBOOK] = { "notebook", 1 },
		[COUNTERS] = { "noted_counters", capacity.slots },
		[COUNTS] = { "noted_counts", capacity.slots * NOTE_LIMIT },
		[ACCOUNTS] = { "noted_accounts", capacity.accounts },
		[CHARGES] = { "noted_charges", capacity.accounts * events },
		[TIMERS] = { "timers", cpus + 1 },
		[MAKE_TIMERS] = { .name = "make_timers" },
	};

	memcpy(request->parts + first, parts, sizeof(parts));
	memcpy(request->constants, &capacity, sizeof(capacity));
}

/* In a time namespace the daemon's clocks may not be the kernel's. */
static bool make_timers(int program)
{
	uint64_t monotonic = clock_now(CLOCK_MONOTONIC), boot = clock_now(CLOCK_BOOTTIME);
	struct kernel_clocks clocks = { 0 };

	if (bpf_run_here(program, (uint64_t *)&clocks, sizeof(clocks) / sizeof(uint64_t)) != 0)
		return false;
	return monotonic <= clocks.monotonic && clocks.monotonic <= clock_now(CLOCK_MONOTONIC) &&
	       boot <= clocks.boot && clocks.boot <= clock_now(CLOCK_BOOTTIME);
}

struct notes *notes_new(const int *parts, size_t events, size_t cpus,
			struct attribution_cpu *states)
{
	struct notes *notes = xcalloc(1, sizeof(*notes));
	struct capacity capacity = notes->capacity = capacity_for(cpus);
	mapping_array *mappings = &notes->mappings;

	notes->events = events;
	notes->counters = parts[COUNTERS];
	notes->cpus = states;
	notes->book = bpf_share_array(mappings, parts[NOTEBOOK], 1, sizeof(*notes->book));
	notes->counts = bpf_share_array(mappings, parts[COUNTS], capacity.slots,
					NOTE_LIMIT * sizeof(uint64_t));
	notes->accounts = bpf_share_array(mappings, parts[ACCOUNTS], capacity.accounts,
					  sizeof(struct noted_account));
	notes->charges = bpf_share_array(mappings, parts[CHARGES], capacity.accounts,
					 events * sizeof(struct charge));
	if (!notes->book || !notes->counts || !notes->accounts || !notes->charges ||
	    !make_timers(parts[MAKE_TIMERS]))
		notes_free(TAKE(notes));
	return notes;
}

void notes_free(struct notes *notes)
{
	if (!notes)
		return;
	bpf_unshare(&notes->mappings);
	free(notes);
}

bool notes_set_counters(struct notes *notes, const int *fds, size_t count)
{
	bool fits = count <= notes->capacity.slots &&
		    bpf_set_descriptors(notes->counters, fds, count, &notes->used_slots) == 0;

	if (!fits)
		bpf_set_descriptors(notes->counters, NULL, 0, &notes->used_slots);
	return fits;
}

/* Each CPU starts its timer, and one the collector's, at its next switch. */
void notes_start(struct notes *notes, uint64_t first_tick, uint64_t interval)
{
	AUTO_RELEASE_NOTES struct notes *held = notes_hold(notes);

	notes->book->slots = notes->used_slots;
	notes->book->next_tick = first_tick;
	notes->book->interval = interval;
	notes->book->collector_is_armed = false;
	for (size_t cpu = 0; cpu < notes->capacity.cpus; cpu++)
		__atomic_store_n(&notes->cpus[cpu].needs_timer, true, __ATOMIC_RELEASE);
}

void notes_stop(struct notes *notes)
{
	notes->book->interval = 0;
}

/* The collector has the lock for microseconds. */
struct notes *notes_hold(struct notes *notes)
{
	if (notes && notes->holds++ == 0)
		while (__atomic_exchange_n(&notes->book->locked, 1, __ATOMIC_ACQUIRE))
			sched_yield();
	return notes;
}

void notes_release(struct notes **held)
{
	struct notes *notes = TAKE(*held);

	if (notes && --notes->holds == 0)
		__atomic_store_n(&notes->book->locked, 0, __ATOMIC_RELEASE);
}

uint64_t notes_next_tick(const struct notes *notes)
{
	return notes->book->next_tick;
}

bool notes_claim_tick(struct notes *notes, uint64_t now)
{
	struct notebook *book = notes->book;

	if (now < book->next_tick)
		return false;
	book->next_tick = now + book->interval - (now - book->next_tick) % book->interval;
	return true;
}

bool notes_first(const struct notes *notes, struct noted_tick *ret)
{
	const struct notebook *book = notes->book;
	size_t position = book->notes_taken % NOTE_LIMIT;

	if (book->notes_taken == book->notes_made)
		return false;
	*ret = (struct noted_tick){ notes, book->notes[position],
				    notes->counts + position * notes->capacity.slots,
				    book->notes[position].accounts_end - book->accounts_taken };
	return true;
}

void notes_drop_first(struct notes *notes)
{
	struct notebook *book = notes->book;

	book->accounts_taken = book->notes[book->notes_taken++ % NOTE_LIMIT].accounts_end;
}

static size_t place_in_queue(const struct noted_tick *tick, size_t position)
{
	return (tick->notes->book->accounts_taken + position) % tick->notes->capacity.accounts;
}

const struct noted_account *noted_tick_account(const struct noted_tick *tick, size_t position)
{
	return &tick->notes->accounts[place_in_queue(tick, position)];
}

const struct charge *noted_tick_charges(const struct noted_tick *tick, size_t position)
{
	return &tick->notes->charges[place_in_queue(tick, position) * tick->notes->events];
}

uint64_t notes_take_cost(struct notes *notes)
{
	return __atomic_exchange_n(&notes->book->cost, 0, __ATOMIC_RELAXED);
}
