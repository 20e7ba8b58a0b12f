/* The daemon's side of notes.bpf.c, which takes ticks in the kernel. */
#pragma once

#include "daemon/kernel/message.h"
#include "daemon/kernel/notes.bpf.h"

enum {
	NOTES_CPU_LIMIT = 1024
};

struct notes;

/* For attribution.c, whose object has them: adds their parts to a request from `first` on. */
void notes_request(struct bpf_request *request, size_t first, size_t events, size_t cpus);
/* Returns NULL if the kernel's timers cannot be used. It does not own the parts, or `states`. */
struct notes *notes_new(const int *parts, size_t events, size_t cpus,
			struct attribution_cpu *states);
void notes_free(struct notes *notes);

/* As peek_set(), while they are stopped. Returns whether all fit; if not, it keeps none. */
bool notes_set_counters(struct notes *notes, const int *fds, size_t count);
void notes_start(struct notes *notes, uint64_t first_tick, uint64_t interval);

/* While they are held, none is made. Holds nest, and NULL is passed over. */
struct notes *notes_hold(struct notes *notes);
void notes_release(struct notes **held);

#define AUTO_RELEASE_NOTES CLEANUP(notes_release)

/* The rest is for a holder. */
void notes_stop(struct notes *notes);
/* The first that neither the kernel nor the daemon has taken. */
uint64_t notes_next_tick(const struct notes *notes);
/* Returns whether a tick is due, which is then the caller's to take. */
bool notes_claim_tick(struct notes *notes, uint64_t now);

struct noted_tick {
	const struct notes *notes;
	struct note note;
	const uint64_t *counts; /* as from peek_read(), but none is inactive */
	size_t account_count;
};

/* Each is valid until it is dropped. */
bool notes_first(const struct notes *notes, struct noted_tick *ret);
void notes_drop_first(struct notes *notes);
const struct noted_account *noted_tick_account(const struct noted_tick *tick, size_t position);
const struct charge *noted_tick_charges(const struct noted_tick *tick, size_t position);
/* The nanoseconds that the timers have taken since the last call. */
uint64_t notes_take_cost(struct notes *notes);
