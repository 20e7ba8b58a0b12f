#include "proto/perf_format.h"

#include <limits.h>

void perf_pad(struct text *out, size_t start)
{
	static const char zeros[sizeof(uint64_t)];

	text_append(out, zeros, (start - out->length) % sizeof(zeros));
}

void perf_add_string(struct text *out, const char *string)
{
	size_t start = out->length;

	text_append(out, string, strnlen(string, PATH_MAX - 1));
	text_add_char(out, '\0');
	perf_pad(out, start);
}

void perf_add_trailer(struct text *out, uint64_t id)
{
	const uint64_t task_time_cpu_id[] = { 0, 0, 0, id };

	text_append(out, task_time_cpu_id, sizeof(task_time_cpu_id));
}

size_t perf_begin(struct text *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { type, misc, sizeof(header) };

	text_append(out, &header, sizeof(header));
	return out->length - sizeof(header);
}

void perf_end(struct text *out, size_t start)
{
	perf_pad(out, start);

	uint16_t size = (uint16_t)(out->length - start);

	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}
