#include "daemon/store/pack.h"

#include <endian.h>

enum {
	/* After this many equal values, a number is left out until it changes. */
	REPEAT_LIMIT = 6,
	/* The most bits that one load or store of a word handles, at any position in a byte. */
	WORD_BITS = 56,
	LONGEST_CODE = 17, /* in bytes */
	MODELS_AT_ONCE = 4,
};

/* It writes past the end of `out`, into room that make_room() has made. */
struct bit_writer {
	struct text *out;
	char *next;
	uint64_t pending;
	unsigned pending_count;
};

struct bit_reader {
	const struct text *in;
	size_t position;
	bool failed;
};

/* `count` is at most WORD_BITS. */
static inline uint64_t low_bits(uint64_t value, unsigned count)
{
	return value & ((UINT64_C(1) << count % 64) - 1);
}

static inline unsigned bit_length(uint64_t value)
{
	return 64 - (unsigned)__builtin_clzll(value | 1) - (value == 0);
}

/* Also gives `out` the whole bytes that have been written. */
static void make_room(struct bit_writer *writer, size_t codes)
{
	if (writer->next)
		writer->out->length = (size_t)(writer->next - writer->out->data);
	writer->next = text_reserve(writer->out, codes * LONGEST_CODE + sizeof(uint64_t));
}

static inline void put_word(struct bit_writer *writer, uint64_t value, unsigned count)
{
	writer->pending |= low_bits(value, count) << writer->pending_count;
	writer->pending_count += count;

	uint64_t word = htole64(writer->pending);
	unsigned bytes = writer->pending_count / 8;

	memcpy(writer->next, &word, sizeof(word));
	writer->next += bytes;
	writer->pending >>= bytes * 8;
	writer->pending_count %= 8;
}

static inline void put_bits(struct bit_writer *writer, uint64_t value, unsigned count)
{
	if (count > WORD_BITS) {
		put_word(writer, value, WORD_BITS);
		put_word(writer, value >> WORD_BITS, count - WORD_BITS);
	} else {
		put_word(writer, value, count);
	}
}

/* Past the end there are zeros. */
static inline uint64_t peek_word(const struct bit_reader *reader)
{
	size_t byte = reader->position / 8, length = reader->in->length;
	uint64_t word = 0;

	if (byte + sizeof(word) <= length)
		memcpy(&word, reader->in->data + byte, sizeof(word));
	else if (byte < length)
		memcpy(&word, reader->in->data + byte, length - byte);
	return le64toh(word) >> reader->position % 8;
}

static inline uint64_t get_word(struct bit_reader *reader, unsigned count)
{
	uint64_t value = low_bits(peek_word(reader), count);

	reader->position += count;
	return value;
}

static inline uint64_t get_bits(struct bit_reader *reader, unsigned count)
{
	if (count <= WORD_BITS)
		return get_word(reader, count);

	uint64_t low = get_word(reader, WORD_BITS);

	return low | get_word(reader, count - WORD_BITS) << WORD_BITS;
}

/* A zero for each bit that the value has past `order`, a one, and the bits not known from that. */
static inline void put_code(struct bit_writer *writer, uint64_t value, unsigned order)
{
	unsigned length = MAX(bit_length(value), order), excess = length - order;
	unsigned unknown = length - (excess > 0);

	if (excess + 1 + unknown <= WORD_BITS) {
		put_word(writer, (value << 1 | 1) << excess, excess + 1 + unknown);
		return;
	}
	put_bits(writer, 0, excess);
	put_bits(writer, 1, 1);
	put_bits(writer, value, unknown);
}

static inline uint64_t get_code(struct bit_reader *reader, unsigned order)
{
	uint64_t word = low_bits(peek_word(reader), WORD_BITS);
	unsigned excess = 0;

	if (word == 0) {
		reader->position += excess = WORD_BITS;
		word = peek_word(reader) | UINT64_C(1) << WORD_BITS;
	}

	unsigned zeros = (unsigned)__builtin_ctzll(word);

	reader->position += zeros + 1;
	excess += zeros;
	if (excess == 0)
		return get_bits(reader, order);
	if (order + excess > 64) {
		reader->failed = true;
		return 0;
	}
	return get_bits(reader, order + excess - 1) | UINT64_C(1) << (order + excess - 1);
}

static inline unsigned order_of(const struct model *model)
{
	return MIN(model->noise / 16U, 63);
}

/* Errors wrap around, and their sign is their lowest bit. */
static inline uint64_t fold_sign(uint64_t error)
{
	return error << 1 ^ -(error >> 63);
}

static inline uint64_t unfold_sign(uint64_t folded)
{
	return folded >> 1 ^ -(folded & 1);
}

/* Noise moves the expected value a little. A jump, or the first value, replaces it. */
static inline void learn(struct model *model, uint64_t value, uint64_t folded)
{
	unsigned length = bit_length(folded);
	uint64_t moved = model->expected + (uint64_t)((int64_t)unfold_sign(folded) / 4);
	bool is_noise = length - 3 <= order_of(model);

	model->expected = is_noise ? moved : value;
	model->noise = (uint16_t)((3 * model->noise + 16 * length) / 4);
}

static inline void put_number(struct bit_writer *writer, struct model *model, uint64_t value)
{
	uint64_t folded = fold_sign(value - model->expected);

	put_code(writer, folded, order_of(model));
	learn(model, value, folded);
}

static inline uint64_t get_number(struct bit_reader *reader, struct model *model)
{
	uint64_t folded = get_code(reader, order_of(model));
	uint64_t value = model->expected + unfold_sign(folded);

	learn(model, value, folded);
	return value;
}

static void grow_tracks(struct packer *packer, size_t count)
{
	while (packer->tracks.count < count)
		ARRAY_PUSH(NULL, &packer->tracks);
}

static void insert_model(struct track *track, size_t position, size_t number)
{
	size_t count = track->model_count++;

	if (count % MODELS_AT_ONCE == 0)
		track->models =
			xrealloc(track->models, (count + MODELS_AT_ONCE) * sizeof(struct model));
	memmove(track->models + position + 1, track->models + position,
		(count - position) * sizeof(struct model));
	track->models[position] = (struct model){ .number = (uint32_t)number };
}

/* The position of the first model whose number is not lower. */
static size_t find_model(const struct track *track, size_t number)
{
	size_t low = 0;

	for (size_t count = track->model_count; count > 0; count /= 2)
		low += track->models[low + count / 2].number < number ? count - count / 2 : 0;
	return low;
}

static struct model *model_of(struct track *track, size_t number)
{
	size_t position = find_model(track, number);

	if (position == track->model_count || track->models[position].number != number)
		insert_model(track, position, number);
	return &track->models[position];
}

static void toggle(struct packer *packer, struct track *track, struct model *model)
{
	model->live = !model->live;
	model->repeats = 0;
	track->live_count += model->live ? 1 : -1;
	packer->live_count += model->live ? 1 : -1;
}

static uint64_t find_nonzero(const int64_t *numbers, size_t count)
{
	uint64_t bits = 0;

	for (size_t i = count; i-- > 0;)
		bits = bits << 1 | (numbers[i] != 0);
	return bits;
}

/* A number that is not live toggles if it has changed, and a stale one if it has not. */
static bool toggle_if_due(struct packer *packer, size_t position, int64_t value)
{
	struct number_bits *bits = &packer->bits.items[position / 64];
	struct track *track = &packer->tracks.items[position / packer->width];
	struct model *model = model_of(track, position % packer->width);
	uint64_t bit = UINT64_C(1) << position % 64;

	if (model->live != (value == model->value))
		return false;
	toggle(packer, track, model);
	bits->live ^= bit;
	bits->resting = value != 0 && !model->live ? bits->resting | bit : bits->resting & ~bit;
	return true;
}

static void put_toggles(struct packer *packer, struct bit_writer *writer, const int64_t *numbers,
			const uint64_t *touched)
{
	size_t count = packer->tracks.count * packer->width, passed = 0;

	while (packer->bits.count < howmany(count, 64))
		ARRAY_PUSH(NULL, &packer->bits);
	for (size_t first = 0; first < count; first += 64) {
		struct number_bits *bits = &packer->bits.items[first / 64];
		uint64_t suspects = touched ? touched[first / 64]
					    : bits->resting | find_nonzero(numbers + first,
									   MIN(count - first, 64));

		suspects = (suspects & ~bits->live) | bits->stale;
		for (bits->stale = 0; suspects; suspects &= suspects - 1) {
			size_t position = first + (size_t)__builtin_ctzll(suspects);

			if (!toggle_if_due(packer, position, numbers[position]))
				continue;
			make_room(writer, 1);
			put_code(writer, position - passed + 1, 3);
			passed = position + 1;
		}
	}
	make_room(writer, 1);
	put_code(writer, 0, 3);
}

static void get_toggles(struct packer *packer, struct bit_reader *reader)
{
	size_t width = packer->width, count = packer->tracks.count * width, passed = 0;

	for (uint64_t distance; (distance = get_code(reader, 3)) > 0;) {
		if (distance > count - passed) {
			reader->failed = true;
			return;
		}
		passed += distance;

		struct track *track = &packer->tracks.items[(passed - 1) / width];

		track->numbers = track->numbers ?: xcalloc(width, sizeof(int64_t));
		toggle(packer, track, model_of(track, (passed - 1) % width));
	}
}

/* The writer must have room for their live numbers. */
static void put_tracks(struct packer *packer, struct bit_writer *writer, const int64_t *numbers,
		       size_t from, size_t to)
{
	/* The bytes that it stores cannot alias a copy, so that stays in registers. */
	struct bit_writer copy = *writer;

	for (size_t i = from; i < to; i++) {
		struct model *model = packer->tracks.items[i].models;
		size_t first = i * packer->width;

		for (size_t left = packer->tracks.items[i].live_count; left > 0; model++) {
			if (!model->live)
				continue;

			size_t position = first + model->number;
			int64_t value = numbers[position];

			model->repeats = (model->repeats + 1) * (value == model->value);
			if (model->repeats == REPEAT_LIMIT)
				packer->bits.items[position / 64].stale |= UINT64_C(1)
									   << position % 64;
			model->value = value;
			put_number(&copy, model, (uint64_t)value);
			left--;
		}
	}
	*writer = copy;
}

static void get_track(struct bit_reader *reader, const struct track *track)
{
	struct model *end = track->models + track->model_count;

	for (struct model *model = track->models; model < end; model++)
		if (model->live)
			track->numbers[model->number] = (int64_t)get_number(reader, model);
}

static void put_skippable_track(struct packer *packer, struct bit_writer *writer,
				const int64_t *numbers, size_t track)
{
	struct bit_writer apart = { .out = &packer->scratch };
	size_t live_count = packer->tracks.items[track].live_count;

	if (live_count == 0)
		return;
	packer->scratch.length = 0;
	make_room(&apart, live_count);
	put_tracks(packer, &apart, numbers, track, track + 1);
	make_room(&apart, 0);
	make_room(writer, live_count + 2);
	put_code(writer, packer->scratch.length * 8 + apart.pending_count, 8);
	for (size_t i = 0; i < packer->scratch.length; i++)
		put_word(writer, (unsigned char)packer->scratch.data[i], 8);
	put_word(writer, apart.pending, apart.pending_count);
}

void pack_step(struct packer *packer, struct text *out, uint64_t length, const int64_t *numbers,
	       const uint64_t *touched, size_t track_count)
{
	struct bit_writer writer = { .out = out };

	FOR_EACH(track, &packer->tracks)
		if (track->live_count > 0)
			prefetch(track->models, track->model_count * sizeof(struct model));
	make_room(&writer, 2);
	put_number(&writer, &packer->length, length);
	put_code(&writer, track_count - packer->tracks.count, 0);
	grow_tracks(packer, track_count);
	put_toggles(packer, &writer, numbers, touched);
	if (packer->skippable) {
		for (size_t track = 0; track < track_count; track++)
			put_skippable_track(packer, &writer, numbers, track);
	} else {
		make_room(&writer, packer->live_count);
		put_tracks(packer, &writer, numbers, 0, track_count);
	}
	make_room(&writer, 1);
	put_word(&writer, 0, -writer.pending_count % 8);
	make_room(&writer, 0);
}

bool unpack_step(struct packer *packer, const struct text *in, size_t *offset, size_t track_limit,
		 size_t only, uint64_t *ret_length)
{
	struct bit_reader reader = { .in = in, .position = *offset * 8 };

	*ret_length = get_number(&reader, &packer->length);

	uint64_t added = get_code(&reader, 0);

	if (added > MIN(track_limit, PACKED_NUMBER_LIMIT / packer->width) - packer->tracks.count)
		return false;
	grow_tracks(packer, packer->tracks.count + added);
	get_toggles(packer, &reader);
	for (size_t i = 0; i < packer->tracks.count && !reader.failed; i++) {
		struct track *track = &packer->tracks.items[i];

		if (track->live_count == 0)
			continue;

		uint64_t size = packer->skippable ? get_code(&reader, 8) : 0;

		if (packer->skippable && only != ALL_TRACKS && only != i) {
			reader.position += MIN(size, in->length * 8);
			continue;
		}
		get_track(&reader, track);
	}
	*offset = (reader.position + 7) / 8;
	return !reader.failed && *offset <= in->length;
}

void packer_free(struct packer *packer)
{
	FOR_EACH(track, &packer->tracks) {
		free(track->models);
		free(track->numbers);
	}
	free(packer->tracks.items);
	free(packer->bits.items);
	text_free(&packer->scratch);
	*packer = (struct packer){ 0 };
}
