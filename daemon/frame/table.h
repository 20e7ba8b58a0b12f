/*
 * One table of a frame: a schema and its cells.
 *
 * A sweep changes few cells of a sparse table. So such a table hands its cells on to the next
 * sweep's, and keeps only the former values of those that change. It gets cells of its own again
 * if they are asked for.
 */
#pragma once

#include "daemon/frame/cell.h"
#include "daemon/frame/schema.h"

enum {
	/* Past this many, the oldest gets a copy. */
	MOST_SHARING_TABLES = 8
};

struct former_cell {
	struct cell cell;
	uint32_t position;
};

typedef ARRAY(struct former_cell) former_cell_array;

/* Starts zeroed. */
struct frame_table {
	const struct schema *schema;
	struct cell *cells; /* NULL if they were handed on; readers call frame_table_cells() */
	size_t cell_count;

	/* The tables that share the newest one's cells. */
	struct frame_table *older, *newer;
	former_cell_array changed; /* in `newer`, and perhaps in those after it */
	uint64_t *is_changed;	   /* a bit for each cell */
};

const struct cell *frame_table_cells(const struct frame_table *table);

/* Gives the table room for `count` cells, whose contents are then undefined. */
void frame_table_resize(struct frame_table *table, size_t count);
/* `to` is zeroed or cleared. */
void frame_table_copy(struct frame_table *to, const struct frame_table *from);
/* The same, where `from` is the latest sweep's and `to` is for the next. */
void frame_table_succeed(struct frame_table *to, const struct frame_table *from);
/* The only way to a cell that may be written, in a sparse table that has succeeded another. */
struct cell *frame_table_change(struct frame_table *table, size_t position);

/* Has at least the cells in which the later table `to` differs. NULL if they are not known. */
const former_cell_array *frame_table_changes(const struct frame_table *from,
					     const struct frame_table *to);

/* The cells that the table would have had under a later schema. The caller frees them. */
struct cell *frame_table_cells_under(const struct frame_table *table, const struct schema *schema);

/* Lets go of the schema, and keeps the memory that the next sweep's table will need. */
void frame_table_clear(struct frame_table *table);
void frame_table_free(struct frame_table *table);
