#include "perfstream/symbols/kallsyms.h"

#include <fcntl.h>

#include "perfstream/symbols/cache.h"
#include "perfstream/symbols/locate.h"

enum {
	LIST_LIMIT = 256 << 20
};

/* A line is "address type name", with a tab and "[module]" after it if it is a module's. */
struct entry {
	uint64_t address;
	char type;
	const char *name;
	size_t name_length;
	const char *module; /* what follows the bracket, or NULL */
};

static bool take_entry(const char **list, struct entry *entry)
{
	const char *end = strchr(*list, '\n');
	char *rest;

	if (!end)
		return false;
	*entry = (struct entry){ .address = strtoull(*list, &rest, 16), .name = "" };
	*list = end + 1;
	if (end - rest < 4)
		return true;
	entry->type = rest[1];
	entry->name = rest + 3;
	entry->name_length = strcspn(entry->name, "\t\n");
	if (after_prefix(entry->name + entry->name_length, "\t["))
		entry->module = entry->name + entry->name_length + 2;
	return true;
}

static bool is_named(const struct entry *entry, const char *name)
{
	return entry->name_length == strlen(name) && after_prefix(entry->name, name);
}

static bool belongs_to(const struct entry *entry, const struct binary *binary)
{
	if (!entry->module)
		return binary->kind == BINARY_KERNEL;
	if (binary->kind == BINARY_KERNEL)
		return false;

	const char *rest = after_prefix(entry->module, binary->reference);

	return rest && *rest == ']';
}

/* Where the binary's offsets count from in this list, or 0 if the addresses are hidden. */
static uint64_t find_base(const char *list, const struct binary *binary)
{
	AUTO_TEXT struct text file = { 0 };
	AUTO_TEXT struct text path = { 0 };
	struct entry entry;

	if (binary->kind == BINARY_KERNEL) {
		while (take_entry(&list, &entry))
			if (!entry.module && is_named(&entry, binary->reference))
				return entry.address;
		return 0;
	}
	/* A line is "name size ... 0xaddress". */
	text_add_char(&file, '\n');
	text_read_file(&file, AT_FDCWD, "/proc/modules", LIST_LIMIT);
	text_printf(&path, "\n%s ", binary->reference);

	const char *line = strstr(text_string(&file), text_string(&path));
	const char *address = line ? strstr(line, " 0x") : NULL;

	return address ? strtoull(address, NULL, 16) : 0;
}

/* The list has no sizes, so each symbol runs to the next. These only mark where code ends. */
static bool marks_end(const struct entry *entry)
{
	return is_named(entry, "_etext") || is_named(entry, "_einittext") ||
	       !strchr("tTwW", entry->type);
}

/* On Arm, a module's stubs for far calls follow its last function, and have no symbols. */
static void mark_stubs(struct binary *module, uint64_t base)
{
	AUTO_TEXT struct text path = { 0 };
	AUTO_TEXT struct text file = { 0 };

	text_printf(&path, "/sys/module/%s/sections/.plt", module->reference);
	text_read_file(&file, AT_FDCWD, text_string(&path), LIST_LIMIT);

	uint64_t address = strtoull(text_string(&file), NULL, 16);

	if (address > base)
		*ARRAY_PUSH(NULL, &module->symbols) =
			(struct symbol){ .start = address - base, .name = "", .rank = -1000 };
}

static void add_symbols(struct binary *binary, const char *list, struct arena *arena)
{
	uint64_t base = find_base(list, binary);
	struct entry entry;

	if (base == 0 || binary->start == 0) {
		binary->problem =
			"the kernel hides its addresses from this user (kernel.kptr_restrict)";
		return;
	}
	while (take_entry(&list, &entry)) {
		if (entry.address < base || entry.name_length == 0 || !belongs_to(&entry, binary))
			continue;

		int binding = (entry.type == 'T') - (entry.type == 'W' || entry.type == 'w');

		*ARRAY_PUSH(NULL, &binary->symbols) = (struct symbol){
			.start = entry.address - base,
			.end = marks_end(&entry) ? 0 : UINT64_MAX,
			.name = arena_strndup(arena, entry.name, entry.name_length),
			.rank = 100 * binding - (int)strspn(entry.name, "_"),
		};
	}
	if (binary->kind == BINARY_MODULE)
		mark_stubs(binary, base);
}

/* Nothing marks the end of a module's code, and other code may follow on the next page. */
static void end_last_function(symbol_array *symbols)
{
	uint64_t last = 0, page = (uint64_t)sysconf(_SC_PAGESIZE);

	FOR_EACH(symbol, symbols)
		if (symbol->end != 0)
			last = MAX(last, symbol->start);
	FOR_EACH(symbol, symbols)
		symbol->end = MIN(symbol->end, roundup(last + 1, page));
}

static bool is_running(const struct binary *binary, const struct stream *stream)
{
	const struct build_id *recorded = &binary->identity.build_id;

	if (binary->kind == BINARY_KERNEL || recorded->size == 0)
		return locate_is_running_kernel(recorded, stream);

	struct build_id loaded = build_id_of_kernel(binary->reference);

	return build_id_equal(recorded, &loaded);
}

void kallsyms_load(struct kallsyms *kallsyms, struct binary *binary, const struct stream *stream,
		   struct arena *arena)
{
	if (is_running(binary, stream)) {
		if (!kallsyms->was_read)
			text_read_file(&kallsyms->running, AT_FDCWD, "/proc/kallsyms", LIST_LIMIT);
		kallsyms->was_read = true;
		add_symbols(binary, text_string(&kallsyms->running), arena);
		if (binary->kind == BINARY_MODULE)
			end_last_function(&binary->symbols);
		return;
	}

	AUTO_CLOSE int fd = binary->kind == BINARY_KERNEL ? cache_open(binary) : -1;
	AUTO_TEXT struct text copy = { 0 };

	if (fd >= 0 && text_read(&copy, fd, LIST_LIMIT) == 0)
		add_symbols(binary, text_string(&copy), arena);
	else
		binary->problem = "the one that was recorded is not running here";
}
