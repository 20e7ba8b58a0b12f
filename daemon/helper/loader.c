/* Only what libbpf 0.5 has is used here. Before 1.0 it returns errors inside pointers. */
#include "daemon/helper/loader.h"

#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/embed.h"
#include "base/library.h"

EMBED_BYTES(attribution_elf, BPF_BUILD "/attribution.bpf.o");
EMBED_BYTES(batch_elf, BPF_BUILD "/batch.bpf.o");
EMBED_BYTES(more_accounts_elf, BPF_BUILD "/more_accounts.bpf.o");
EMBED_BYTES(notes_elf, BPF_BUILD "/notes.bpf.o");
EMBED_BYTES(peek_elf, BPF_BUILD "/peek.bpf.o");

#define CGROUP_HOOKS "on_switch", "on_migrate", "on_move", "on_mkdir", "on_rmdir"
#define TASK_HOOKS "on_switch", "on_migrate", "on_fork", "on_free"

/* A row for each daemon/kernel/NAME.bpf.c. Its hooks are attached on loading. */
static const struct built_in {
	const char *name;
	const char *start, *end;
	bool needs_btf;
	const char *hooks[8];
} built_ins[] = {
	{ "attribution", attribution_elf, attribution_elf_end, true, { CGROUP_HOOKS } },
	{ "notes", notes_elf, notes_elf_end, true, { CGROUP_HOOKS } },
	{ "task_attribution", attribution_elf, attribution_elf_end, true, { TASK_HOOKS } },
	{ "batch", batch_elf, batch_elf_end, false, { NULL } },
	{ "more_accounts", more_accounts_elf, more_accounts_elf_end, false, { NULL } },
	{ "peek", peek_elf, peek_elf_end, true, { NULL } },
};

/* libbpf puts this before the names of sections, such as .bss, to name their maps. */
#define OBJECT_NAME "pmcmon"

enum {
	MAP_BYTE_LIMIT = 256 << 20
};

#ifndef LIBBPF_MAJOR_VERSION
#define LIBBPF_MAJOR_VERSION 0
#endif
#define LIBRARY_FILE(version) "libbpf.so." STRINGIFY(version)

/* clang-format off */
#define LIBBPF_FUNCTIONS(each)                 \
	each(bpf_link__fd)                     \
	each(bpf_map__fd)                      \
	each(bpf_map__set_initial_value)       \
	each(bpf_map__set_max_entries)         \
	each(bpf_map__value_size)              \
	each(bpf_object__find_map_by_name)     \
	each(bpf_object__find_program_by_name) \
	each(bpf_object__load)                 \
	each(bpf_object__open_mem)             \
	each(bpf_program__attach)              \
	each(bpf_program__fd)                  \
	each(bpf_program__section_name)        \
	each(libbpf_get_error)                 \
	each(libbpf_set_print)
/* clang-format on */

#define LOCATE(name) LIBRARY_SYMBOL(libbpf, name),

static struct {
	LIBBPF_FUNCTIONS(LIBRARY_MEMBER)
} libbpf;

/* libbpf's callback takes no context. */
static struct helper_reply *explained;

static PRINTF(2, 0) int keep_first_warning(enum libbpf_print_level level, const char *format,
					   va_list arguments)
{
	if (level == LIBBPF_WARN && !*explained->detail) {
		vsnprintf(explained->detail, sizeof(explained->detail), format, arguments);
		*strchrnul(explained->detail, '\n') = '\0';
	}
	return 0;
}

static bool load_libbpf(struct helper_reply *reply)
{
	const struct library_symbol symbols[] = { LIBBPF_FUNCTIONS(LOCATE) };
	struct error error;

	if (!library_load(LIBRARY_FILE(LIBBPF_MAJOR_VERSION), symbols, LENGTH(symbols), &error)) {
		memccpy(reply->detail, error.text, '\0', sizeof(reply->detail) - 1);
		return false;
	}
	explained = reply;
	libbpf.libbpf_set_print(keep_first_warning);
	return true;
}

static struct bpf_map *find_map(struct bpf_object *object, const char *name)
{
	char full[sizeof(OBJECT_NAME) + BPF_NAME_SIZE];

	snprintf(full, sizeof(full), "%s%s", *name == '.' ? OBJECT_NAME : "", name);
	return libbpf.bpf_object__find_map_by_name(object, full);
}

static int resize_map(struct bpf_object *object, const struct bpf_part *part)
{
	struct bpf_map *map = find_map(object, part->name);

	if (!map || (uint64_t)part->entries * libbpf.bpf_map__value_size(map) > MAP_BYTE_LIMIT)
		return -EACCES;
	return libbpf.bpf_map__set_max_entries(map, part->entries);
}

static int set_constants(struct bpf_object *object, const struct bpf_request *request)
{
	struct bpf_map *map = find_map(object, ".rodata");

	if (!map)
		return 0;

	size_t size = libbpf.bpf_map__value_size(map);

	if (size > sizeof(request->constants))
		return -E2BIG;
	return libbpf.bpf_map__set_initial_value(map, request->constants, size);
}

/* Only such programs are handed out, for the daemon to run when it likes. */
static bool is_never_attached(const struct bpf_program *program)
{
	const char *section = libbpf.bpf_program__section_name(program);

	return streq(section, "raw_tp/none") || streq(section, "syscall");
}

static int part_descriptor(struct bpf_object *object, const struct bpf_part *part)
{
	struct bpf_map *map = find_map(object, part->name);
	struct bpf_program *program = libbpf.bpf_object__find_program_by_name(object, part->name);

	if (map)
		return libbpf.bpf_map__fd(map);
	if (program && is_never_attached(program))
		return libbpf.bpf_program__fd(program);
	return -EACCES;
}

static int attach_hook(struct bpf_object *object, const char *name)
{
	struct bpf_link *link =
		libbpf.bpf_program__attach(libbpf.bpf_object__find_program_by_name(object, name));
	int r = (int)libbpf.libbpf_get_error(link);

	return r < 0 ? r : libbpf.bpf_link__fd(link);
}

static int load(const struct built_in *built_in, const struct bpf_request *request,
		struct descriptors *ret)
{
	static const struct bpf_object_open_opts options = { sizeof(options),
							     .object_name = OBJECT_NAME };
	struct bpf_object *object = libbpf.bpf_object__open_mem(
		built_in->start, (size_t)(built_in->end - built_in->start), &options);
	int r = (int)libbpf.libbpf_get_error(object);
	size_t parts = 0;

	while (parts < BPF_PART_LIMIT && *request->parts[parts].name)
		parts++;
	for (size_t i = 0; r == 0 && i < parts; i++)
		if (request->parts[i].entries > 0)
			r = resize_map(object, &request->parts[i]);
	if (r == 0)
		r = set_constants(object, request);
	if (r == 0)
		r = libbpf.bpf_object__load(object);
	for (size_t i = 0; r == 0 && i < parts; i++)
		r = descriptors_add(ret, part_descriptor(object, &request->parts[i]));
	for (size_t i = 0; r == 0 && i < LENGTH(built_in->hooks) && built_in->hooks[i]; i++)
		r = descriptors_add(ret, attach_hook(object, built_in->hooks[i]));
	return r;
}

int loader_load(const struct bpf_request *request, struct helper_reply *reply,
		struct descriptors *ret)
{
	for (size_t i = 0; i < LENGTH(built_ins); i++) {
		if (!streq(built_ins[i].name, request->object))
			continue;
		if (built_ins[i].needs_btf && access("/sys/kernel/btf/vmlinux", R_OK) < 0)
			return -ENODATA;
		if (!load_libbpf(reply))
			return -ELIBACC;

		int r = load(&built_ins[i], request, ret);

		/* libbpf has error numbers of its own. */
		return r <= -__LIBBPF_ERRNO__START ? -EINVAL : r;
	}
	return -EACCES;
}
