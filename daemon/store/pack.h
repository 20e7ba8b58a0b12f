/*
 * Steps as a stream of bits. A step has a track of integers for each domain. A number that stays
 * the same takes no room, and one that varies takes about as many bits as it has of noise.
 * docs/store-format.md describes the stream.
 */
#pragma once

#include "base/text.h"

enum {
	/* Of tracks times their width. */
	PACKED_NUMBER_LIMIT = 1 << 24
};

#define ALL_TRACKS SIZE_MAX

/* What both ends know of a number from the steps so far. */
struct model {
	uint64_t expected;
	int64_t value;	 /* in the last step */
	uint32_t number; /* its position in the track */
	uint16_t noise;	 /* the usual length of its error, in sixteenths of a bit */
	uint8_t repeats; /* only the packer counts them */
	bool live;	 /* the number is in every step */
};

struct track {
	/* In their numbers' order. Most numbers are never live, and get none. */
	struct model *models;
	uint32_t model_count;
	uint32_t live_count;
	int64_t *numbers; /* only the unpacker has them; NULL while all have been zero */
};

/* Of 64 numbers, counted through all tracks. They spare the packer a look at most models. */
struct number_bits {
	uint64_t live;
	uint64_t stale;	  /* live, and the same for so long that one more step ends that */
	uint64_t resting; /* not live, and not zero */
};

/* One end of a stream. It starts zeroed but for the first two members. */
struct packer {
	size_t width;
	bool skippable; /* each track says how long it is */
	ARRAY(struct track) tracks;
	size_t live_count;
	ARRAY(struct number_bits) bits;
	struct model length;
	struct text scratch;
};

/*
 * Appends a step. `numbers` has `width` for each track, and tracks are only ever added. `touched`
 * is NULL, or has a bit for each number, which is set at least for those that have changed.
 */
void pack_step(struct packer *packer, struct text *out, uint64_t length, const int64_t *numbers,
	       const uint64_t *touched, size_t track_count);
/*
 * Reads the step at `*offset` into the packer's tracks, and moves past it. Tracks other than `only`
 * may be left wrong. Returns false if the bytes are no step of at most `track_limit` tracks.
 */
bool unpack_step(struct packer *packer, const struct text *in, size_t *offset, size_t track_limit,
		 size_t only, uint64_t *ret_length);
void packer_free(struct packer *packer);

static inline bool numbers_are_zero(const int64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (numbers[i] != 0)
			return false;
	return true;
}
