/*
 * A block: steps of one table that follow each other without a gap, with all that is needed to
 * read them. It is the same in memory and on disk, and only ever grows at its end.
 */
#pragma once

#include "base/duration.h"
#include "daemon/frame/frame.h"
#include "daemon/store/pack.h"

enum resolution {
	TICKS,
	MINUTES,
	RESOLUTION_COUNT,
};

/*
 * A track is the microseconds of the step for which its domain did not exist, then these numbers
 * for each event, then in a minute a peak for each metric. An idle domain's are all zero.
 */
enum {
	NUMBER_AMOUNT,	  /* see block_amount_unit(); a gauge's is its mean */
	NUMBER_UNCOVERED, /* the part of the time measured that was not on a counter, in WHOLE */
	NUMBER_MISSED,	  /* microseconds that the domain existed for and the amount is not of */
	TICK_WIDTH,
	NUMBER_PEAK = TICK_WIDTH,
};

/* The highest tick of a minute. */
enum {
	PEAK_AMOUNT, /* its NUMBER_AMOUNT; for a metric, the bits of its value as a float */
	PEAK_AGE,    /* milliseconds from its end to the minute's */
	PEAK_LENGTH, /* in microseconds; 0 if there is none */
	PEAK_WIDTH,
	MINUTE_WIDTH = TICK_WIDTH + PEAK_WIDTH,
};

enum {
	WHOLE = 10000
};

/* In place of microseconds that are missing. Unlike a step's length, it is always the same. */
#define ABSENT_THROUGHOUT (-1)
/* No time in a block is later: the year 2255. */
#define LATEST_TIME ((UINT64_C(1) << 53) * MICROSECOND)

/* Times are wall time, in whole microseconds. */
struct block_id {
	/* A stretch lasts while the daemon runs, the machine is awake and no one sets the clock. */
	uint64_t stretch;
	enum table_id table;
	enum resolution resolution;
	uint64_t start;
	uint64_t end;
};

struct block {
	unsigned holders; /* only a sole holder may change it */
	struct block_id id;
	struct text names;   /* see names.h */
	struct text numbers; /* see pack.h */
};

/* Where an event's numbers start in a track. The metrics' start at one past the last event. */
static inline size_t track_position(enum resolution resolution, size_t event)
{
	return 1 + event * (resolution == MINUTES ? MINUTE_WIDTH : TICK_WIDTH);
}

static inline size_t track_width(enum resolution resolution, const struct schema *schema)
{
	return track_position(resolution, schema->events.count) +
	       (resolution == MINUTES ? schema->metrics.count * PEAK_WIDTH : 0);
}

/* For a counter of nanoseconds. */
static inline bool block_keeps_microseconds(const struct schema_event *event)
{
	return event->scale == 1e-9;
}

/* What 1 in NUMBER_AMOUNT is in the event's raw unit. */
static inline double block_amount_unit(const struct schema_event *event)
{
	if (event->kind != EVENT_COUNTER)
		return 0.001;
	return block_keeps_microseconds(event) ? MICROSECOND : 1;
}

static inline int64_t bits_of_float(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static inline float float_of_bits(int64_t number)
{
	float value;

	memcpy(&value, &(uint32_t){ (uint32_t)number }, sizeof(value));
	return value;
}

static inline size_t block_size(const struct block *block)
{
	return block->names.length + block->numbers.length;
}

/* Returns a copy with one holder. */
struct block *block_copy(const struct block *original);
const struct block *block_hold(const struct block *block);
void block_release(const struct block *block);
/* Frees the contents of one that is not on the heap. */
void block_clear(struct block *block);
