/*
 * attribution.bpf.c, and timers that take the daemon's ticks while it sleeps. Needs Linux 5.15.
 *
 * A CPU that has run a task since the last tick settles itself when the next is due. The collector
 * follows, peeks at the counters and moves the accounts into a note. Whenever that would not be
 * the same as a sweep, it changes nothing and wakes the daemon.
 */
#define HAS_NOTES
#include "daemon/kernel/notes.bpf.h"

#include "daemon/kernel/attribution.bpf.c" /* NOLINT(bugprone-suspicious-include) */
#include "daemon/kernel/peek_slot.bpf.h"

enum {
	MONOTONIC = 1, /* CLOCK_MONOTONIC */
	COLLECTOR_DELAY = 250000,
	ACCOUNT_WORDS = sizeof(struct account) / sizeof(__u64),
};

/* The verifier walks each turn of a loop, so a small machine asks for few. */
const volatile struct {
	__u32 cpus, slots, accounts;
} capacity = { 1, 1, 1 };

struct timer {
	struct bpf_timer timer;
};

/* One for each CPU, and then the collector's. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct timer);
	__uint(max_entries, 1);
} timers SEC(".maps");

MAP(notebook, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct notebook), 1);
MAP(noted_counters, PERF_EVENT_ARRAY, BPF_F_PRESERVE_ELEMS, sizeof(__u32), sizeof(int), 1);
MAP(noted_counts, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(__u64), 1);
MAP(noted_accounts, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct noted_account), 1);
MAP(noted_charges, ARRAY, BPF_F_MMAPABLE, sizeof(__u32), sizeof(struct charge), 1);

/* The first tick after `now`, or 0 if there are to be no notes. */
GLOBAL __u64 tick_after(__u64 now)
{
	const struct notebook *book = find_in(&notebook, 0);

	if (!book)
		return 0;

	__u64 interval = book->interval, next = book->next_tick;

	if (interval < SHORTEST_NOTED_INTERVAL)
		return 0;
	return next > now ? next : now + interval - (now - next) % interval;
}

static __always_inline int set_timer(struct timer *timer, __u64 delay_after_tick)
{
	__u64 now = bpf_ktime_get_ns(), tick = tick_after(now);

	return tick && bpf_timer_start(&timer->timer, tick + delay_after_tick - now, 0) == 0;
}

static __always_inline void add_cost(__u64 start)
{
	struct notebook *book = find_in(&notebook, 0);

	if (book)
		__sync_fetch_and_add(&book->cost, bpf_ktime_get_ns() - start);
}

/* The kernel moves timers off a CPU that is isolated or goes offline. The daemon then ticks. */
static int on_cpu_timer(UNUSED void *map, const __u32 *number, struct timer *timer)
{
	struct attribution_cpu *cpu = find_cpu(*number);
	__u64 start = bpf_ktime_get_ns();

	if (!cpu)
		return 0;
	cpu->needs_timer = 1;
	if (*number != bpf_get_smp_processor_id())
		return 0;
	settle_here();
	/* A task that is running may not switch before the next tick. An idle CPU sleeps on. */
	if (cpu->account != ACCOUNT_IDLE && set_timer(timer, 0))
		cpu->needs_timer = 0;
	add_cost(start);
	return 0;
}

enum readiness {
	READY,
	NOT_YET,
	NEVER
};

/* Raises the note's time to that at which the CPU was settled. */
GLOBAL int check_cpu(__u32 number, __u32 position)
{
	const struct attribution_cpu *cpu = find_cpu(number);
	struct notebook *book = find_in(&notebook, 0);

	if (!cpu || !book || !cpu->counted || position >= NOTE_LIMIT)
		return READY;

	struct note *note = &book->notes[position];

	if (cpu->settled_at >= note->due) {
		note->time = MAX(note->time, cpu->settled_at);
		return READY;
	}
	if (!cpu->needs_timer)
		return NOT_YET;
	return settle_idle_cpu(number) ? READY : NEVER;
}

GLOBAL int note_count(__u64 map, __u32 slot, __u32 position)
{
	__u64 *count = find_in(&noted_counts, position * capacity.slots + slot);
	const struct bpf_event_entry *entry = 0;

	read_slots(&entry, map, slot, 1);

	const struct perf_event *event = BPF_CORE_READ(entry, event);

	if (!count)
		return 0;
	*count = peek_at(event, BPF_CORE_READ(event, state));
	return *count != PEEK_INACTIVE;
}

static __always_inline __u64 take(__u64 *word)
{
	return *word ? __sync_lock_test_and_set(word, 0) : 0;
}

/* It is read first, so that its cache line is written only once in a tick for each account. */
static __always_inline void mark_charged(__u32 number)
{
	__u64 word = number / 64, bit = 1ULL << number % 64;

	__asm__ volatile("" : "+r"(word));
	if (word < ACCOUNT_SET_WORDS && !(globals.charged.words[word] & bit))
		__sync_fetch_and_or(&globals.charged.words[word], bit);
}

/* The mark goes first, so that what is added during the move sets it again. */
GLOBAL int unmark_and_note_charges(__u64 number, __u32 position)
{
	__u32 events = globals.events;
	__u64 word = number / 64;

	__asm__ volatile("" : "+r"(word));
	if (word >= ACCOUNT_SET_WORDS)
		return 0;
	__sync_fetch_and_and(&globals.charged.words[word], ~(1ULL << number % 64));
	for (__u32 event = 0; event < ATTRIBUTION_EVENTS && event < events; event++) {
		struct charge *from = find_charge(number, event);
		struct charge *to = find_in(&noted_charges, position * events + event);

		if (from && to)
			*to = (struct charge){ take(&from->count), take(&from->missed) };
	}
	return 0;
}

/* Gives an account a place at the end of the queue, if there is room. */
GLOBAL int list_account(__u32 number)
{
	struct notebook *book = find_in(&notebook, 0);

	if (!book)
		return 0;

	__u64 place = book->accounts_listed++;
	struct noted_account *noted = find_in(&noted_accounts, place % capacity.accounts);

	if (noted && place - book->accounts_taken < capacity.accounts)
		noted->number = number;
	return 0;
}

GLOBAL int list_accounts(__u32 first, __u64 bits)
{
	for (__u32 bit = 0; bit < 64; bit++)
		if (bits >> bit & 1)
			list_account(first + bit);
	return 0;
}

GLOBAL int list_cpu_account(__u32 cpu)
{
	const struct account *account = find_account(ATTRIBUTION_ACCOUNTS + cpu);

	return account && account_has_time(account) ? list_account(ATTRIBUTION_ACCOUNTS + cpu) : 0;
}

/* Returns whether there was one to move. */
GLOBAL int move_next_listed_account(void)
{
	struct notebook *book = find_in(&notebook, 0);

	if (!book || book->accounts_made == book->accounts_listed)
		return 0;

	__u32 position = book->accounts_made++ % capacity.accounts;
	struct noted_account *noted = find_in(&noted_accounts, position);

	if (!noted)
		return 0;

	__u32 number = noted->number;
	__u64 *from = (__u64 *)find_account(number), *to = (__u64 *)&noted->account;

	if (!from)
		return 0;
	unmark_and_note_charges(number, position);
	for (__u32 i = 0; i < ACCOUNT_WORDS; i++)
		to[i] = take(&from[i]);
	return 1;
}

/* Moves all that have been charged, or none if they do not fit. Returns whether they did. */
GLOBAL int note_accounts(void)
{
	struct notebook *book = find_in(&notebook, 0);

	if (!book)
		return 0;
	book->accounts_listed = book->accounts_made;
	for (__u32 word = 0; word < ACCOUNT_SET_WORDS; word++) {
		__u64 bits = globals.charged.words[word] & globals.used.words[word];

		if (bits)
			list_accounts(word * 64, bits);
	}
	for (__u32 cpu = 0; cpu < capacity.cpus; cpu++)
		list_cpu_account(cpu);
	if (book->accounts_listed - book->accounts_taken > capacity.accounts)
		return 0;
	for (__u32 i = 0; i < capacity.accounts; i++)
		if (!move_next_listed_account())
			break;
	return 1;
}

static __always_inline int has_notices(void)
{
	return bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) > 0;
}

static __always_inline void wake_daemon(void)
{
	__u64 no_cgroup[2] = { 0 };

	if (!has_notices())
		bpf_ringbuf_output(&notices, no_cgroup, sizeof(no_cgroup), 0);
}

static __always_inline enum readiness make_note(struct notebook *book, __u64 due)
{
	__u32 position = book->notes_made % NOTE_LIMIT;
	struct note *note = &book->notes[position];
	__u64 map = address_of(&noted_counters), slots = book->slots;

	/* A cgroup that the daemon has not heard of would be missing from the note. */
	if (book->notes_made - book->notes_taken >= NOTE_LIMIT || has_notices())
		return NEVER;
	note->due = note->time = due;
	for (__u32 number = 0; number < capacity.cpus; number++) {
		enum readiness readiness = check_cpu(number, position);

		if (readiness != READY)
			return readiness;
	}
	/* The caller sized the maps, and must not get a look at what follows the array. */
	slots = MIN(slots, BPF_CORE_READ((const struct bpf_array *)map, map.max_entries));
	for (__u32 slot = 0; slot < capacity.slots && slot < slots; slot++)
		if (!note_count(map, slot, position))
			return NEVER;

	__u64 first = book->accounts_made;

	if (!note_accounts())
		return NEVER;

	__u64 boot = bpf_ktime_get_boot_ns(), count = book->accounts_made - first;

	note->slept = time_after(boot, bpf_ktime_get_ns());
	note->accounts_end = book->accounts_made;
	book->notes_made++;
	book->next_tick = due + book->interval;
	/* The next tick will have about as many. */
	if (book->accounts_made - book->accounts_taken + count + count / 8 > capacity.accounts)
		wake_daemon();
	return READY;
}

static int on_collector(UNUSED void *map, UNUSED const __u32 *number, struct timer *timer)
{
	struct notebook *book = find_in(&notebook, 0);
	__u64 now = bpf_ktime_get_ns(), next = tick_after(now);
	enum readiness readiness = NOT_YET;

	if (!book)
		return 0;

	__u64 due = next - book->interval;
	int is_late = now - due > LATEST_NOTE;

	if (!next || book->next_tick > now) {
		readiness = READY;
	} else if (!is_late && __sync_val_compare_and_swap(&book->locked, 0, 1) == 0) {
		readiness = book->interval && book->next_tick <= now ? make_note(book, due) : READY;
		__sync_lock_test_and_set(&book->locked, 0);
	}
	if (readiness == NOT_YET && !is_late) {
		bpf_timer_start(&timer->timer, COLLECTOR_DELAY, 0);
	} else {
		if (readiness != READY)
			wake_daemon();
		book->collector_is_armed = set_timer(timer, COLLECTOR_DELAY);
	}
	add_cost(now);
	return 0;
}

/* At a switch. A timer that is started there stays on its CPU, unless that is going idle. */
static __always_inline void start_timers(struct attribution_cpu *cpu, __u32 number, int to_idle)
{
	struct timer *own = find_in(&timers, number), *collector = find_in(&timers, capacity.cpus);
	struct notebook *book = find_in(&notebook, 0);

	if (!own || !collector || !book)
		return;
	if (!book->collector_is_armed) {
		bpf_timer_set_callback(&collector->timer, on_collector);
		book->collector_is_armed = set_timer(collector, COLLECTOR_DELAY);
	}
	if (to_idle)
		return;
	cpu->needs_timer = 0;
	bpf_timer_set_callback(&own->timer, on_cpu_timer);
	/* The collector may be just about to look. */
	if (cpu->settled_at < book->next_tick && bpf_ktime_get_ns() - book->next_tick < LATEST_NOTE)
		bpf_timer_start(&own->timer, 0, 0);
	else
		set_timer(own, 0);
}

/* This allocates, which is not safe with a run queue locked. */
SEC("syscall")
int make_timers(struct kernel_clocks *clocks)
{
	for (__u32 number = 0; number <= capacity.cpus; number++) {
		struct timer *timer = find_in(&timers, number);

		if (!timer || bpf_timer_init(&timer->timer, &timers, MONOTONIC) < 0)
			return 1;
	}
	clocks->monotonic = bpf_ktime_get_ns();
	clocks->boot = bpf_ktime_get_boot_ns();
	return 0;
}
