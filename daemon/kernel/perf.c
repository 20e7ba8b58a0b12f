/* The real kernel behind kernel.h. */
#include "daemon/kernel/kernel.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/duration.h"
#include "base/memory.h"
#include "daemon/kernel/bpf.h"
#include "daemon/kernel/helper.h"

uint64_t kernel_now(void)
{
	return clock_now(CLOCK_MONOTONIC);
}

void kernel_sleep(uint64_t duration)
{
	usleep((useconds_t)(duration / MICROSECOND));
}

int kernel_open(const struct perf_event_attr *attr, int cpu, int leader)
{
	return helper_open_event(attr, -1, cpu, leader);
}

int kernel_open_self(const struct perf_event_attr *attr)
{
	return helper_open_event(attr, 0, -1, -1);
}

/* Never with PERF_IOC_FLAG_GROUP, which leaves members of other PMUs reading 0. */
int kernel_enable(int leader)
{
	return ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

int kernel_disable(int leader)
{
	return ioctl(leader, PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

int kernel_set_filter(int fd, const char *filter)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0 ? -errno : 0;
}

ssize_t kernel_read(int fd, void *buffer, size_t size)
{
	ssize_t got = read(fd, buffer, size);

	return got < 0 ? -errno : got;
}

void kernel_close(int fd)
{
	close(fd);
}

/* A map's entries are released by a kernel thread. Returns the map. */
static int hold_in_map(const int *fds, size_t count)
{
	AUTO_CLOSE int map =
		BPF_COMMAND(BPF_MAP_CREATE, attr.map_type = BPF_MAP_TYPE_PERF_EVENT_ARRAY,
			    attr.key_size = sizeof(uint32_t), attr.value_size = sizeof(int),
			    attr.max_entries = count);

	for (size_t i = 0; map >= 0 && i < count; i++)
		if (bpf_set_descriptor(map, i, fds[i]) < 0)
			return -1;
	return take_descriptor(&map);
}

static int compare_descriptors(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void close_all_but(int *kept, size_t count)
{
	int fd = 0;

	qsort(kept, count, sizeof(*kept), compare_descriptors);
	for (size_t i = 0; i < count; fd = kept[i++] + 1)
		while (fd < kept[i])
			close(fd++);
	closefrom(fd);
}

/* Without BPF, an orphan holds them until the returned pipe closes, and does the waiting. */
static int hold_in_process(const int *fds, size_t count)
{
	AUTO_FREE int *kept = memcpy(xcalloc(count + 1, sizeof(int)), fds, count * sizeof(int));
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	kept[count] = ends[0];

	pid_t child = fork();

	if (child == 0) {
		close_all_but(kept, count + 1);
		_exit(fork() == 0 && read(ends[0], &(char){ 0 }, 1) < 0);
	}
	close(ends[0]);
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return ends[1];
}

void kernel_close_in_background(const int *fds, size_t count)
{
	if (count == 0)
		return;

	AUTO_CLOSE int holder = hold_in_map(fds, count);

	if (holder < 0)
		holder = hold_in_process(fds, count);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
}
