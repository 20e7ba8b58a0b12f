#include "daemon/event/mapfile.h"

#include "daemon/kernel/files.h"
#include "daemon/machine/machine.h"
#include "daemon/machine/sysfs.h"

enum {
	MAPFILE_LIMIT = 1 << 20,
	PATTERN_LIMIT = 255,
	FOLDER_DEPTH = 3, /* enough for pmu-events/arch/x86 */
};

enum column {
	COLUMN_PATTERN,
	COLUMN_VERSION,
	COLUMN_PATH,
	COLUMN_TYPE,
	COLUMN_CORE_TYPE,
	COLUMN_NATIVE_MODEL,
	COLUMN_ROLE,
	COLUMN_COUNT,
};

struct finder {
	const char *cpu_id;
	enum table_content content;
	struct arena *arena;
	table_file_array *files;
	struct error *error;
	mapfile_row_array *rows; /* if set, gets the matching rows, and no file is looked at */
};

static bool is_json(const char *path)
{
	return strcasecmp(strrchr(path, '.') ?: "", ".json") == 0;
}

static void list_folder(const char *folder, struct arena *arena, string_array *names)
{
	configured_folder_list(folder, arena, names);
	sort_names(names);
}

void mapfile_list_json(const char *folder, enum table_content content, struct arena *arena,
		       string_array *paths)
{
	string_array names = { 0 };

	list_folder(folder, arena, &names);
	FOR_EACH(name, &names)
		if (is_json(*name) && (content == TABLE_METRICS || !strstr(*name, "metric")))
			*ARRAY_PUSH(arena, paths) = arena_printf(arena, "%s/%s", folder, *name);
}

/* Columns that the line lacks are empty. */
static void split_row(char *line, const char **row)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		row[i] = line ? string_trim(strsep(&line, ",")) : "";
}

static const char *hybrid_pmu(const char *role)
{
	if (streq(role, "Core"))
		return "cpu_core";
	return streq(role, "Atom") ? "cpu_atom" : "cpu_lowpower";
}

static bool intel_type_has(const char *type, enum table_content content)
{
	if (content == TABLE_METRICS)
		return streq(type, "metrics") || streq(type, "retire latency");
	return streq(type, "core") || streq(type, "hybridcore") || after_prefix(type, "uncore");
}

static void add_intel_row(struct finder *finder, const char *folder, const char **row)
{
	const char *type = row[COLUMN_TYPE], *pmu = NULL;
	const char *path = arena_printf(finder->arena, "%s/%s", folder,
					row[COLUMN_PATH] + strspn(row[COLUMN_PATH], "/"));

	if (!intel_type_has(type, finder->content))
		return;
	if (streq(type, "hybridcore") || (finder->content == TABLE_METRICS && *row[COLUMN_ROLE]))
		pmu = hybrid_pmu(row[COLUMN_ROLE]);

	AUTO_CLOSE int fd = configured_file_open(path);

	if (fd != -ENOENT)
		*ARRAY_PUSH(finder->arena, finder->files) =
			(struct table_file){ path, pmu, folder };
}

static void add_linux_row(struct finder *finder, const char *folder, const char **row)
{
	string_array paths = { 0 };

	mapfile_list_json(arena_printf(finder->arena, "%s/%s", folder, row[COLUMN_PATH]),
			  finder->content, finder->arena, &paths);
	FOR_EACH(path, &paths)
		*ARRAY_PUSH(finder->arena, finder->files) =
			(struct table_file){ *path, NULL, folder };
}

/* Intel has a row for each file. Linux has one for each folder, and the first match holds. */
static int read_rows(struct finder *finder, const char *folder, char *rest)
{
	rest += after_prefix(rest, "\xef\xbb\xbf") ? 3 : 0;
	for (unsigned line = 1; rest; line++) {
		const char *row[COLUMN_COUNT];

		split_row(strsep(&rest, "\n"), row);

		const char *pattern = row[COLUMN_PATTERN];

		if (!*pattern || *pattern == '#')
			continue;
		if (!*row[COLUMN_TYPE] || strlen(pattern) > PATTERN_LIMIT)
			return fail(finder->error,
				    "%s/mapfile.csv:%u: expected a CPU id, a version, a path and a "
				    "type",
				    folder, line);
		if (!cpu_id_matches(finder->cpu_id, pattern))
			continue;

		bool is_folder = !is_json(row[COLUMN_PATH]);

		if (finder->rows)
			*ARRAY_PUSH(finder->arena, finder->rows) =
				(struct mapfile_row){ row[COLUMN_PATH], row[COLUMN_TYPE],
						      is_folder };
		else if (is_folder)
			add_linux_row(finder, folder, row);
		else
			add_intel_row(finder, folder, row);
		if (is_folder)
			break;
	}
	return 0;
}

__attribute__((nonnull(5))) int mapfile_match(const char *text, const char *folder,
					      const char *cpu_id, struct arena *arena,
					      mapfile_row_array *rows, struct error *error)
{
	struct finder finder = { .cpu_id = cpu_id, .arena = arena, .error = error, .rows = rows };

	return read_rows(&finder, folder, arena_strdup(arena, text));
}

static int find_mapfiles(struct finder *finder, const char *folder, unsigned depth)
{
	const char *path = arena_printf(finder->arena, "%s/mapfile.csv", folder);
	AUTO_TEXT struct text text = { 0 };
	string_array names = { 0 };
	int result = configured_file_read(&text, path, MAPFILE_LIMIT);

	if (result == 0)
		return read_rows(finder, folder, text_string(&text));
	/* Skip a folder that cannot be entered, such as lost+found. */
	if (result == -ENOTDIR || (depth > 0 && result == -EACCES && access(folder, X_OK) < 0))
		return 0;
	if (result != -ENOENT)
		return fail(finder->error, "%s: %s", path, strerror(-result));
	if (depth < FOLDER_DEPTH)
		list_folder(folder, finder->arena, &names);
	FOR_EACH(name, &names)
		if (find_mapfiles(finder, arena_printf(finder->arena, "%s/%s", folder, *name),
				  depth + 1) < 0)
			return -EINVAL;
	return 0;
}

int mapfile_find(const char *folder, const char *cpu_id, enum table_content content,
		 struct arena *arena, table_file_array *files, struct error *error)
{
	struct finder finder = {
		.cpu_id = cpu_id, .content = content, .arena = arena, .files = files, .error = error
	};

	return *folder && *cpu_id ? find_mapfiles(&finder, folder, 0) : 0;
}
