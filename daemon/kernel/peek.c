#include "daemon/kernel/peek.h"

#include "base/memory.h"
#include "daemon/kernel/bpf.h"

enum {
	COUNTERS,
	COUNTS,
	PEEK
};

struct peek {
	struct descriptors parts;
	uint64_t *counts;
	size_t capacity;
	size_t used;
};

/* Loading takes milliseconds, so there is room for the slots that a hotplug or reload may add. */
static struct peek *load(size_t count)
{
	uint32_t capacity = 2 * count + PEEK_RUN;
	const struct bpf_request request = {
		.object = "peek",
		.parts = { [COUNTERS] = { .name = "counters", .entries = capacity },
			   [COUNTS] = { .name = "counts", .entries = capacity },
			   [PEEK] = { .name = "peek" } },
	};
	struct peek *peek = xcalloc(1, sizeof(*peek));

	peek->capacity = capacity;
	if (bpf_load(&request, &peek->parts) == 0)
		peek->counts = bpf_share(peek->parts.items[COUNTS], capacity * sizeof(uint64_t),
					 PROT_READ, 0);
	if (!peek->counts)
		peek_free(TAKE(peek));
	return peek;
}

void peek_set(struct peek **holder, const int *fds, size_t count)
{
	if (*holder && (count == 0 || count > (*holder)->capacity))
		peek_free(TAKE(*holder));
	if (!*holder && count > 0)
		*holder = load(count);
	if (*holder &&
	    bpf_set_descriptors((*holder)->parts.items[COUNTERS], fds, count, &(*holder)->used) < 0)
		peek_free(TAKE(*holder));
}

void peek_free(struct peek *peek)
{
	if (!peek)
		return;
	if (peek->counts)
		munmap(peek->counts, peek->capacity * sizeof(uint64_t));
	descriptors_close(&peek->parts);
	free(peek);
}

const uint64_t *peek_read(struct peek *peek)
{
	for (size_t first = 0; first < peek->used; first += PEEK_RUN) {
		const uint64_t arguments[] = { first, peek->used - first };

		if (bpf_run_here(peek->parts.items[PEEK], arguments, LENGTH(arguments)) < 0)
			return NULL;
	}
	return peek->counts;
}
