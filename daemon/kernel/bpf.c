#include "daemon/kernel/bpf.h"

#include "daemon/kernel/helper.h"

static struct helper_reply last_load;
static char last_object[BPF_NAME_SIZE];

int bpf_load(const struct bpf_request *request, struct descriptors *ret)
{
	int r = helper_call(&(struct helper_request){ .type = REQUEST_LOAD_BPF, .bpf = *request },
			    NULL, &last_load, ret);

	last_load.result = r;
	memcpy(last_object, request->object, sizeof(last_object));
	return r;
}

const struct helper_reply *bpf_last_load(void)
{
	return &last_load;
}

int bpf_last_error(const char *object)
{
	return streq(object, last_object) ? last_load.result : 0;
}

int bpf_set_descriptors(int map, const int *fds, size_t count, size_t *used)
{
	int r = 0;

	for (uint32_t slot = count; slot < *used; slot++)
		bpf_element(BPF_MAP_DELETE_ELEM, map, &slot, NULL);
	for (uint32_t slot = 0; r == 0 && slot < count; slot++)
		r = bpf_set_descriptor(map, slot, fds[slot]);
	*used = count;
	return r;
}

int bpf_run(int program, const uint64_t *arguments, size_t count, uint32_t flags, int cpu)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = (uint32_t)program;
	attr.test.ctx_in = (uintptr_t)arguments;
	attr.test.ctx_size_in = count * sizeof(*arguments);
	attr.test.flags = flags;
	attr.test.cpu = (uint32_t)cpu;
	return bpf_command(BPF_PROG_TEST_RUN, &attr) ?: (int)attr.test.retval;
}

void *bpf_share_into(mapping_array *mappings, int map, size_t size, int protection, size_t offset)
{
	void *memory = bpf_share(map, size, protection, offset);

	if (memory)
		*ARRAY_PUSH(NULL, mappings) = (struct iovec){ memory, size };
	return memory;
}

void bpf_unshare(mapping_array *mappings)
{
	FOR_EACH(mapping, mappings)
		munmap(mapping->iov_base, mapping->iov_len);
	free(mappings->items);
}
