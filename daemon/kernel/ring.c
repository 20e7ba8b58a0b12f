#include "daemon/kernel/ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

int ring_map(struct ring *ring, int fd, size_t size)
{
	size_t mapped = size + (size_t)getpagesize();
	void *page = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct ring){ page, mapped };
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->mapped);
	*ring = (struct ring){ 0 };
}

int ring_redirect(int fd, int ring_fd)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ? -errno : 0;
}

int ring_event_id(int fd, uint64_t *ret)
{
	return ioctl(fd, PERF_EVENT_IOC_ID, ret) < 0 ? -errno : 0;
}

size_t ring_peek(const struct ring *ring, struct iovec parts[2])
{
	const struct perf_event_mmap_page *page = ring->page;
	char *data = (char *)ring->page + page->data_offset;
	size_t length = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail;
	size_t start = page->data_tail & (page->data_size - 1);

	parts[0] = (struct iovec){ data + start, MIN(length, page->data_size - start) };
	parts[1] = (struct iovec){ data, length - parts[0].iov_len };
	return length;
}

void ring_consume(struct ring *ring, size_t length)
{
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + length, __ATOMIC_RELEASE);
}
