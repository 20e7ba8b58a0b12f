#include "daemon/frame/frame.h"

/* A few released frames are kept, so that a steady sweep allocates nothing. */
static struct frame *spares[2];
static size_t spare_count;

static void frame_free(struct frame *frame)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		frame_table_free(&frame->tables[i]);
	free(frame);
}

void frames_trim(void)
{
	while (spare_count > 0)
		frame_free(spares[--spare_count]);
}

typedef void copy_function(struct frame_table *to, const struct frame_table *from);

static struct frame *copy_by(const struct frame *original, copy_function *copy)
{
	static const struct frame empty;
	struct frame *frame = spare_count > 0 ? spares[--spare_count] : xcalloc(1, sizeof(*frame));

	if (!original)
		original = &empty;
	memcpy(frame, original, offsetof(struct frame, tables));
	frame->holders = 1;
	for (size_t i = 0; i < TABLE_COUNT; i++)
		copy(&frame->tables[i], &original->tables[i]);
	return frame;
}

struct frame *frame_copy(const struct frame *original)
{
	return copy_by(original, frame_table_copy);
}

struct frame *frame_copy_for_sweep(const struct frame *original)
{
	return copy_by(original, frame_table_succeed);
}

void frame_hold(const struct frame **holder, const struct frame *frame)
{
	struct frame *old = (struct frame *)*holder;

	if (frame)
		((struct frame *)frame)->holders++;
	*holder = frame;
	if (!old || --old->holders > 0)
		return;
	for (size_t i = 0; i < TABLE_COUNT; i++)
		frame_table_clear(&old->tables[i]);
	if (spare_count < LENGTH(spares))
		spares[spare_count++] = old;
	else
		frame_free(old);
}

size_t frame_size(const struct frame *frame)
{
	size_t cells = 0;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		cells += frame->tables[i].cell_count;
	return cells * sizeof(struct cell);
}

struct cell *frame_cells_under(const struct frame *frame, enum table_id table,
			       const struct schema *schema)
{
	struct cell *cells = frame_table_cells_under(&frame->tables[table], schema);

	/* If a reload added the cell after `frame`, the time between is not covered. */
	FOR_EACH(column, &schema->columns)
		for (size_t i = column->first; i < column->first + column->count; i++) {
			uint64_t selected =
				MAX(column->selected, schema_row_of(schema, i)->selected);

			if (selected <= frame->time)
				continue;
			if (schema->times_are_run_time)
				cells[i].state = CELL_UNKNOWN;
			else
				cells[i].expected -= selected - frame->time;
		}
	return cells;
}

const struct cell *window_start_cells(struct window window, enum table_id table,
				      struct cell **ret_owned)
{
	const struct schema *schema = window.to->tables[table].schema;

	if (window.from->tables[table].schema == schema)
		return frame_table_cells(&window.from->tables[table]);
	return *ret_owned = frame_cells_under(window.from, table, schema);
}
