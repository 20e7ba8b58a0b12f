#include "client/sampling/stream.h"

#include <byteswap.h>
#include <inttypes.h>

#include "client/sampling/records.h"

static int check_preamble(const char *bytes, size_t length, struct error *error)
{
	static const char *const packers[][2] = {
		{ "\x1f\x8b", "zcat" },	       { "\x28\xb5\x2f\xfd", "zstdcat" },
		{ "\xfd\x37zXZ", "xzcat" },    { "BZh", "bzcat" },
		{ "\x04\x22M\x18", "lz4cat" },
	};
	struct cursor cursor = { .at = bytes, .left = length };
	uint64_t magic = cursor_u64(&cursor), size = cursor_u64(&cursor);

	for (size_t i = 0; i < LENGTH(packers); i++)
		if (memcmp(bytes, packers[i][0], strlen(packers[i][0])) == 0)
			return fail(error,
				    "offset 0: the file is compressed; read it with "
				    "`%s FILE | pmcctl blame -i -`",
				    packers[i][1]);
	if (magic == bswap_64(PERF_MAGIC))
		return fail(error, "offset 0: recorded on a machine of the other byte order");
	if (magic != PERF_MAGIC)
		return fail(error, "offset 0: not a perf stream, which starts with PERFILE2");
	if (size != sizeof(struct perf_preamble))
		return fail(error,
			    "offset 8: this is perf's ordinary file format, not its pipe format; "
			    "convert it with `perf inject -i FILE -o - | pmcctl blame -i -`");
	return 0;
}

/* The length of what follows a record without being counted in its size. */
static uint64_t payload_length(uint32_t type, struct cursor body)
{
	if (type == PERF_TOOL_TRACING_DATA)
		return cursor_u32(&body);
	return type == PERF_TOOL_AUXTRACE ? cursor_u64(&body) : 0;
}

/* Takes a whole record off `input`. Returns 1, 0 if more bytes are needed, or -EINVAL. */
static inline int take_record(struct cursor *input, struct perf_event_header *header,
			      struct cursor *body)
{
	if (input->left < sizeof(*header))
		return 0;
	memcpy(header, input->at, sizeof(*header));
	if (header->size < sizeof(*header))
		return -EINVAL;
	if (header->size > input->left)
		return 0;
	*body = (struct cursor){ input->at + sizeof(*header), header->size - sizeof(*header),
				 false };
	cursor_skip(input, header->size, 1);
	return 1;
}

static void skip_payload(struct stream *stream, struct cursor *input)
{
	size_t length = MIN(stream->payload_left, input->left);

	cursor_skip(input, length, 1);
	stream->payload_left -= length;
	stream->offset += length;
}

ssize_t stream_feed(struct stream *stream, const char *bytes, size_t length, struct error *error)
{
	struct cursor input = { .at = bytes, .left = length }, body;
	struct perf_event_header header;
	int taken;

	if (stream->offset == 0) {
		if (!cursor_skip(&input, 1, sizeof(struct perf_preamble)))
			return 0;
		if (check_preamble(bytes, length, error) < 0)
			return -EINVAL;
		stream->offset = sizeof(struct perf_preamble);
	}
	skip_payload(stream, &input);
	while ((taken = take_record(&input, &header, &body)) > 0) {
		if (records_read(stream, &header, &body, error) < 0)
			return fail(error, "offset %" PRIu64 ": %s", stream->offset, error->text);
		stream->offset += header.size;
		if (header.type >= PERF_TOOL_ATTR) {
			stream->payload_start = stream->offset - header.size;
			stream->payload_left = payload_length(header.type, body);
			skip_payload(stream, &input);
		}
	}
	if (taken < 0)
		return fail(error,
			    "offset %" PRIu64 ": corrupt: a record of %u bytes is shorter than its "
			    "own header",
			    stream->offset, header.size);
	return (ssize_t)(length - input.left);
}

int stream_end(const struct stream *stream, size_t left, struct error *error)
{
	if (stream->offset == 0 && left == 0)
		return fail(error, "offset 0: it is empty");
	if (stream->offset == 0)
		return fail(error, "offset 0: truncated, or not a perf stream: it has %zu bytes",
			    left);
	if (left > 0 || stream->payload_left > 0)
		return fail(error, "offset %" PRIu64 ": truncated in the middle of a record",
			    left > 0 ? stream->offset : stream->payload_start);
	return 0;
}

uint64_t stream_lost(const struct stream *stream)
{
	/* The totals at the end repeat what the rings told, and add what they had no room to. */
	return (stream->lost_in_totals ?: stream->lost_in_rings) + stream->lost_in_hardware;
}

void stream_free(struct stream *stream)
{
	free(stream->events.items);
	free(stream->packages.items);
	pair_map_free(&stream->ids);
	pair_map_free(&stream->readings);
	text_free(&stream->name);
	arena_free(&stream->arena);
}

size_t stream_whole_length(const char *bytes, size_t length)
{
	struct cursor input = { .at = bytes, .left = length }, body;
	struct perf_event_header header;
	size_t whole = 0;

	while (take_record(&input, &header, &body) > 0 &&
	       cursor_skip(&input, payload_length(header.type, body), 1))
		whole = length - input.left;
	return whole;
}
