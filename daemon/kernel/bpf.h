/* Loading a built-in BPF object, and the bpf() commands that use it. Failures are -errno. */
#pragma once

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "daemon/kernel/message.h"

/*
 * Has the helper load an object and attach its hooks. `ret` gets a descriptor for each part, in
 * their order, and then the hooks' links. Closing them all unloads it.
 */
int bpf_load(const struct bpf_request *request, struct descriptors *ret);
/* The outcome of the last bpf_load(). */
const struct helper_reply *bpf_last_load(void);
/* Its error if it was of this object, or else 0. */
int bpf_last_error(const char *object);

static inline int bpf_command(enum bpf_cmd command, union bpf_attr *attr)
{
	long result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	return result < 0 ? -errno : (int)result;
}

/* The kernel wants every unused byte zero, which an initializer does not promise of a union. */
#define BPF_COMMAND(command, ...)               \
	({                                      \
		union bpf_attr attr;            \
		memset(&attr, 0, sizeof(attr)); \
		__VA_ARGS__;                    \
		bpf_command(command, &attr);    \
	})

static inline int bpf_element(enum bpf_cmd command, int map, const void *key, const void *value)
{
	return BPF_COMMAND(command, attr.map_fd = (uint32_t)map, attr.key = (uintptr_t)key,
			   attr.value = (uintptr_t)value);
}

static inline int bpf_set_descriptor(int map, uint32_t slot, int fd)
{
	return bpf_element(BPF_MAP_UPDATE_ELEM, map, &slot, &fd);
}

/* Fills the first `count` slots, and empties the rest of those that were `used`. */
int bpf_set_descriptors(int map, const int *fds, size_t count, size_t *used);

/* Runs a program here, or with `flags` on a CPU. Returns what the program does. */
int bpf_run(int program, const uint64_t *arguments, size_t count, uint32_t flags, int cpu);

static inline int bpf_run_here(int program, const uint64_t *arguments, size_t count)
{
	return bpf_run(program, arguments, count, 0, 0);
}

/* For a raw tracepoint program. It costs one interrupt there. */
static inline int bpf_run_on_cpu(int program, int cpu, const uint64_t *arguments, size_t count)
{
	return bpf_run(program, arguments, count, BPF_F_TEST_RUN_ON_CPU, cpu);
}

/* Maps an array or ring. Returns NULL with errno set. */
static inline void *bpf_share(int map, size_t size, int protection, size_t offset)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, map, (off_t)offset);

	return memory == MAP_FAILED ? NULL : memory;
}

typedef ARRAY(struct iovec) mapping_array;

/* The same, and lists the mapping for bpf_unshare(). */
void *bpf_share_into(mapping_array *mappings, int map, size_t size, int protection, size_t offset);
void bpf_unshare(mapping_array *mappings);

static inline void *bpf_share_array(mapping_array *mappings, int map, size_t count, size_t size)
{
	return bpf_share_into(mappings, map, count * size, PROT_READ | PROT_WRITE, 0);
}
