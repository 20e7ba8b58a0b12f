#include "daemon/frame/table.h"

static inline void keep_former(struct frame_table *table, uint32_t position,
			       const struct cell *cell)
{
	uint64_t *word = &table->is_changed[position / 64], bit = UINT64_C(1) << position % 64;

	if (*word & bit)
		return;
	*word |= bit;

	struct former_cell *former = ARRAY_PUSH(NULL, &table->changed);

	former->cell = *cell;
	former->position = position;
}

static void inherit_changes(struct frame_table *table, const struct frame_table *newer)
{
	FOR_EACH(former, &newer->changed)
		keep_former(table, former->position, &former->cell);
}

/* Brings `changed` up to the newest table, and returns that. The table's value stays the same. */
static const struct frame_table *gather_changes(const struct frame_table *table)
{
	const struct frame_table *newer = table->newer;

	for (; newer->newer; newer = newer->newer)
		inherit_changes((struct frame_table *)table, newer);
	return newer;
}

const struct cell *frame_table_cells(const struct frame_table *table)
{
	if (table->cells || !table->newer)
		return table->cells;

	size_t size = table->cell_count * sizeof(struct cell);
	struct cell *cells = memcpy(xmalloc(size), gather_changes(table)->cells, size);

	FOR_EACH(former, &table->changed)
		cells[former->position] = former->cell;
	return ((struct frame_table *)table)->cells = cells;
}

/* The oldest goes first, while it can still reach the newest. */
static void detach_older(struct frame_table *table)
{
	struct frame_table *older = table->older;

	if (!older)
		return;
	detach_older(older);
	frame_table_cells(older);
	older->newer = table->older = NULL;
}

void frame_table_resize(struct frame_table *table, size_t count)
{
	detach_older(table);
	if (count == table->cell_count && table->cells)
		return;
	free(table->cells);
	table->cells = count > 0 ? xmalloc(count * sizeof(struct cell)) : NULL;
	table->cell_count = count;
}

void frame_table_copy(struct frame_table *to, const struct frame_table *from)
{
	schema_hold(&to->schema, from->schema);
	frame_table_resize(to, from->cell_count);
	if (from->cell_count > 0)
		memcpy(to->cells, frame_table_cells(from), from->cell_count * sizeof(struct cell));
}

static void hand_on(struct frame_table *to, struct frame_table *from)
{
	size_t size = howmany(from->cell_count, 64) * sizeof(uint64_t);

	schema_hold(&to->schema, from->schema);
	free(to->cells);
	to->cells = TAKE(from->cells);
	to->cell_count = from->cell_count;
	to->older = from;
	from->newer = to;
	from->changed.count = 0;
	from->is_changed = memset(xrealloc(from->is_changed, size), 0, size);
}

void frame_table_succeed(struct frame_table *to, const struct frame_table *from)
{
	if (from->cell_count == 0 || !from->schema->is_sparse) {
		frame_table_copy(to, from);
		return;
	}
	hand_on(to, (struct frame_table *)from);
	for (size_t count = 1; count < MOST_SHARING_TABLES && to->older; count++)
		to = to->older;
	detach_older(to);
}

struct cell *frame_table_change(struct frame_table *table, size_t position)
{
	if (table->older)
		keep_former(table->older, (uint32_t)position, &table->cells[position]);
	return &table->cells[position];
}

const former_cell_array *frame_table_changes(const struct frame_table *from,
					     const struct frame_table *to)
{
	for (const struct frame_table *later = from->newer; later; later = later->newer)
		if (later == to) {
			gather_changes(from);
			return &from->changed;
		}
	return NULL;
}

static int compare_columns(const void *a, const void *b)
{
	return compare_u64(&((const struct column *)a)->id, &((const struct column *)b)->id);
}

/* Both columns are sorted by their rows' keys, so one pass finds the rows that they share. */
static void copy_column(const struct frame_table *old, const struct column *old_column,
			const struct schema *schema, const struct column *column,
			struct cell *cells)
{
	const struct cell *old_cells = frame_table_cells(old);
	size_t from = old_column->first, to = column->first;

	while (from < old_column->first + old_column->count && to < column->first + column->count) {
		uint64_t old_key = schema_row_of(old->schema, from)->key;
		uint64_t key = schema_row_of(schema, to)->key;

		if (old_key == key)
			cells[to] = old_cells[from];
		from += old_key <= key;
		to += key <= old_key;
	}
}

struct cell *frame_table_cells_under(const struct frame_table *table, const struct schema *schema)
{
	size_t old_count = table->schema ? table->schema->columns.count : 0;
	struct cell *cells = xcalloc(schema->cell_count, sizeof(*cells));

	if (old_count == 0)
		return cells;

	AUTO_FREE struct column *by_id = xcalloc(old_count, sizeof(*by_id));

	memcpy(by_id, table->schema->columns.items, old_count * sizeof(*by_id));
	qsort(by_id, old_count, sizeof(*by_id), compare_columns);
	FOR_EACH(column, &schema->columns) {
		const struct column *old_column =
			bsearch(column, by_id, old_count, sizeof(*by_id), compare_columns);

		if (old_column)
			copy_column(table, old_column, schema, column, cells);
	}
	return cells;
}

void frame_table_clear(struct frame_table *table)
{
	if (!table->newer)
		detach_older(table);
	else
		table->newer->older = table->older;
	if (table->older) {
		inherit_changes(table->older, table);
		table->older->newer = table->newer;
	}
	table->older = table->newer = NULL;
	if (table->schema && table->schema->is_sparse)
		frame_table_resize(table, 0);
	schema_hold(&table->schema, NULL);
}

void frame_table_free(struct frame_table *table)
{
	frame_table_clear(table);
	free(table->cells);
	free(table->changed.items);
	free(table->is_changed);
	*table = (struct frame_table){ 0 };
}
