/* Charges a stream's samples to whoever caused them, in memory that grows only with the culprits.
 */
#pragma once

#include "base/cpuset.h"
#include "client/sampling/stream.h"

enum per {
	PER_PROCESS,
	PER_THREAD,
	PER_COMMAND,
	PER_BINARY,
	PER_CGROUP,
	PER_CPU,
	PER_PACKAGE,
	PER_COUNT,
};

extern const char *const per_names[PER_COUNT];

struct tally_options {
	enum per per;
	/* Which samples count. NULL stands for all. */
	const char *event;
	const struct cpuset *cpus;
	const int *package;
};

struct culprit {
	const char *name;
	uint32_t pid; /* NO_ID unless it is a process or thread */
	uint32_t tid; /* NO_ID unless it is a thread */
	uint64_t samples;
	uint128 period; /* how many events the samples stand for */
};

/* One event's culprits, largest first. The core types of a hybrid CPU are added up. */
struct ranking {
	const char *event;
	uint64_t samples;
	uint128 period;
	ARRAY(struct culprit) culprits;
};

typedef ARRAY(struct ranking) ranking_array;

#define AUTO_TALLY CLEANUP(tally_free)

/* Becomes the stream's visitor. */
struct tally *tally_new(struct stream *stream, const struct tally_options *options);
/*
 * Once the stream has ended: a ranking, which the tally owns, for each event that has samples or
 * else for the one that would have. NULL if the stream lacks what the options ask for.
 */
const ranking_array *tally_rank(struct tally *tally, struct error *error);
void tally_free(struct tally **tally);
