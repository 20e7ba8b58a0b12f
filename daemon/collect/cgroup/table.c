#include "daemon/collect/cgroup/table.h"

#include <search.h>

#include "daemon/collect/cgroup/glob.h"

/* Whoever owns a row's cgroup can make others in it, and must not use up the table with them. */
enum {
	NESTED_LIMIT_EACH = 1024,
	NESTED_LIMIT = CGROUP_LIMIT - 1024,
};

/* Some of the rows: how many, and the one that is first to give way, if any. */
struct row_set {
	size_t count;
	struct cgroup_row *spare;
};

static int compare_rows(const void *a, const void *b)
{
	return strcmp(((const struct cgroup_row *)a)->path, ((const struct cgroup_row *)b)->path);
}

static struct cgroup_row *find_row(const struct cgroup_table *table, const char *path)
{
	struct cgroup_row key = { .path = (char *)path };
	struct cgroup_row **found = tfind(&key, &table->by_path, compare_rows);

	return found ? *found : NULL;
}

/* The others are (unmatched), (overflow) and (idle). */
static bool has_path(const struct cgroup_row *row)
{
	return row->path[0] == '/';
}

static void label_row(const struct cgroup_table *table, struct cgroup_row *row)
{
	row->labels.length = 0;
	FOR_EACH(pattern, &table->labels) {
		regmatch_t found[2];

		if (has_path(row) && regexec(pattern, row->path, LENGTH(found), found, 0) == 0 &&
		    found[1].rm_so >= 0)
			text_add_printable(&row->labels, row->path + found[1].rm_so,
					   (size_t)(found[1].rm_eo - found[1].rm_so));
		text_add_char(&row->labels, '\0');
	}
}

static struct cgroup_row *add_row(struct cgroup_table *table, const char *path)
{
	struct cgroup_row *row = xcalloc(1, sizeof(*row));

	row->path = xstrdup(path);
	row->serial = ++table->serials;
	row->selected = table->matching_since;
	row->counts = xcalloc(table->events, sizeof(*row->counts));
	for (size_t i = 0; i < table->events; i++)
		row->counts[i].cell.state = CELL_COUNTING;
	cgroup_table_mark_fresh(table, row, ALL_COLUMNS);
	row->position = table->rows.count;
	*ARRAY_PUSH(NULL, &table->rows) = row;
	table->changed = table->may_have_unused_rows = true;
	label_row(table, row);
	if (!tsearch(row, &table->by_path, compare_rows))
		exit_out_of_memory();
	return row;
}

static void free_row(struct cgroup_table *table, struct cgroup_row *row)
{
	for (size_t i = 0; row->fresh_columns && i < table->fresh.count; i++)
		if (table->fresh.items[i] == row)
			table->fresh.items[i] = table->fresh.items[--table->fresh.count];
	tdelete(row, &table->by_path, compare_rows);
	cgroup_identity_free(&row->identity);
	text_free(&row->labels);
	free(row->counts);
	free(row->path);
	free(row);
}

static void name_pods(struct cgroup_table *table, uint64_t now)
{
	CLEANUP(pod_list_free) struct pod_list list = { 0 };

	if (!table->lacks_pod_names || !pod_folder_list(&table->pods, now, &list))
		return;
	table->lacks_pod_names = false;
	FOR_EACH(row, &table->rows) {
		if (!lacks_pod_name(&(*row)->identity))
			continue;
		if (pod_list_name(&list, &(*row)->identity))
			table->changed = true;
		else
			table->lacks_pod_names = true;
	}
}

static void expire_rows(struct cgroup_table *table, uint64_t now, uint64_t linger)
{
	size_t kept = 0, waiting = table->rows.items[ROW_OVERFLOW]->users;

	table->may_have_unused_rows = false;
	FOR_EACH(item, &table->rows) {
		struct cgroup_row *row = *item;
		bool gone = row->users == 0 && row->position >= ROW_FIRST_MATCHED;

		table->may_have_unused_rows |= gone;
		if (gone != row->gone) {
			row->gone = gone;
			row->gone_since = now;
			cgroup_table_mark_fresh(table, row, ALL_COLUMNS);
			table->changed = true;
		} else if (gone && (now - row->gone_since >= linger || waiting > 0)) {
			waiting -= waiting > 0;
			free_row(table, row);
			table->changed = true;
			continue;
		}
		row->position = kept;
		table->rows.items[kept++] = row;
	}
	table->rows.count = kept;
}

void cgroup_table_expire(struct cgroup_table *table, uint64_t now, uint64_t linger)
{
	if (table->may_have_unused_rows)
		expire_rows(table, now, linger);
	name_pods(table, now);
}

void cgroup_table_set_events(struct cgroup_table *table, const size_t *old_columns, size_t count,
			     bool keeps_buckets)
{
	table->events = count;
	FOR_EACH(row, &table->rows) {
		AUTO_FREE struct row_counts *old = (*row)->counts;

		(*row)->counts = xcalloc(count, sizeof(*old));
		for (size_t i = 0; i < count; i++)
			if (old_columns[i] != NOT_FOUND)
				(*row)->counts[i].cell = old[old_columns[i]].cell;
		if (!keeps_buckets)
			memset((*row)->buckets, 0, sizeof((*row)->buckets));
	}
}

static void forget_patterns(struct cgroup_table *table)
{
	FOR_EACH(pattern, &table->labels)
		regfree(pattern);
	table->labels.count = 0;
	table->globs.length = 0;
}

/* The table itself is a user of the row, so that it is never gone. */
static void keep_idle_row(struct cgroup_table *table, bool wanted)
{
	if (table->idle)
		cgroup_table_drop_users(table, table->idle, 1);
	table->idle = NULL;
	if (!wanted)
		return;
	table->idle = find_row(table, IDLE_ROW) ?: add_row(table, IDLE_ROW);
	table->idle->users++;
}

void cgroup_table_configure(struct cgroup_table *table, const struct config *config)
{
	forget_patterns(table);
	FOR_EACH(glob, &config->cgroups.matches)
		if (!streq(*glob, MATCH_AUTO))
			text_append(&table->globs, *glob, strlen(*glob) + 1);
	FOR_EACH(label, &config->cgroups.labels)
		if (regcomp(ARRAY_PUSH(NULL, &table->labels), label->expression, REG_EXTENDED) != 0)
			exit_out_of_memory();
	if (table->rows.count == 0) {
		add_row(table, "(unmatched)");
		add_row(table, "(overflow)");
	}
	keep_idle_row(table, config_matches_auto(config));
	pod_folder_set_path(&table->pods, config->cgroups.pod_names);
	FOR_EACH(row, &table->rows)
		label_row(table, *row);
}

void cgroup_table_free(struct cgroup_table *table)
{
	table->fresh.count = 0;
	FOR_EACH(row, &table->rows)
		free_row(table, *row);
	forget_patterns(table);
	pod_folder_set_path(&table->pods, NULL);
	free(table->rows.items);
	free(table->fresh.items);
	text_free(&table->globs);
	free(table->labels.items);
}

static bool matches_a_glob(const struct cgroup_table *table, const char *path)
{
	for (size_t at = 0; at < table->globs.length; at += strlen(table->globs.data + at) + 1) {
		const char *glob = table->globs.data + at;

		/* No wildcard matches the root. */
		if (streq(path, "/") ? !*glob : cgroup_glob_matches(glob, path + 1))
			return true;
	}
	return false;
}

size_t cgroup_table_count(const struct cgroup_table *table)
{
	return table->rows.count - ROW_FIRST_MATCHED - (find_row(table, IDLE_ROW) != NULL);
}

/* A row that no sweep has yet found gone has counts that nobody has seen, so it comes last. */
static uint64_t time_of_going(const struct cgroup_row *row)
{
	return row->gone ? row->gone_since : UINT64_MAX;
}

static void add_to_set(struct row_set *set, struct cgroup_row *row)
{
	set->count++;
	if (row->users == 0 && (!set->spare || time_of_going(row) < time_of_going(set->spare)))
		set->spare = row;
}

static void remove_row(struct cgroup_table *table, struct cgroup_row *row)
{
	struct cgroup_row **rows = table->rows.items;

	table->rows.count--;
	for (size_t i = row->position; i < table->rows.count; i++) {
		rows[i] = rows[i + 1];
		rows[i]->position = i;
	}
	free_row(table, row);
}

/* Returns 0, -EDQUOT if the row would be one too many within others, or -ENOSPC. */
static int make_room(struct cgroup_table *table, uint64_t outer)
{
	struct row_set all = { 0 }, nested = { 0 }, siblings = { 0 }, *full;

	if (table->rows.count < (outer ? NESTED_LIMIT_EACH : CGROUP_LIMIT))
		return 0;
	FOR_EACH(row, &table->rows) {
		if (has_path(*row))
			add_to_set(&all, *row);
		if (outer && (*row)->outer)
			add_to_set(&nested, *row);
		if (outer && (*row)->outer == outer)
			add_to_set(&siblings, *row);
	}
	if (siblings.count >= NESTED_LIMIT_EACH)
		full = &siblings;
	else if (nested.count >= NESTED_LIMIT)
		full = &nested;
	else if (all.count >= CGROUP_LIMIT)
		full = &all;
	else
		return 0;
	if (!full->spare)
		return full == &all ? -ENOSPC : -EDQUOT;
	remove_row(table, full->spare);
	return 0;
}

/* The serial of the row of the path's first `length` bytes, or the overflow's if it has none. */
static uint64_t find_outer(const struct cgroup_table *table, const char *path, size_t length)
{
	AUTO_TEXT struct text outer = { 0 };

	text_append(&outer, path, length);
	return (find_row(table, text_string(&outer)) ?: table->rows.items[ROW_OVERFLOW])->serial;
}

struct cgroup_row *cgroup_table_find(struct cgroup_table *table, const char *path)
{
	AUTO_IDENTITY struct cgroup_identity identity = { 0 };
	bool by_glob = matches_a_glob(table, path);
	struct cgroup_row *row;
	uint64_t outer = 0;

	if (by_glob || table->idle)
		cgroup_identify(path, &identity);
	if (!by_glob && !identity.is_automatic)
		return NULL;
	if ((row = find_row(table, path)))
		return row;
	if (!by_glob && identity.outer_length > 0)
		outer = find_outer(table, path, identity.outer_length);

	int r = make_room(table, outer);

	if (r < 0)
		return r == -ENOSPC ? table->rows.items[ROW_OVERFLOW] : NULL;
	row = add_row(table, path);
	row->outer = outer;
	row->identity = identity;
	identity = (struct cgroup_identity){ 0 };
	if (lacks_pod_name(&row->identity))
		table->lacks_pod_names = table->pods.has_new_container = true;
	return row;
}

struct cgroup_row *cgroup_table_idle(const struct cgroup_table *table)
{
	return table->idle;
}
