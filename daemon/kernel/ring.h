/* The buffer that the kernel writes one CPU's records to. Calls that can fail return -errno. */
#pragma once

#include <linux/perf_event.h>
#include <sys/uio.h>

#include "base/macros.h"

/* Starts zeroed. */
struct ring {
	struct perf_event_mmap_page *page;
	size_t mapped;
};

/* `size` is a power of two, and at least a page. -EPERM means the limit on locked memory. */
int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);
/* Sends an event's records to the ring of another on the same CPU. */
int ring_redirect(int fd, int ring_fd);
/* The number that stands for an event in its records. */
int ring_event_id(int fd, uint64_t *ret);

/* Points at the unread records, which may wrap around the end, and returns their length. */
size_t ring_peek(const struct ring *ring, struct iovec parts[2]);
/* Lets the kernel write over what was peeked. */
void ring_consume(struct ring *ring, size_t length);
