/* Aligned tables for people. Cells take any bytes, and stay text. */
#pragma once

#include <stdio.h>

#include "base/text.h"

enum column_kind {
	COLUMN_LEFT,
	COLUMN_RIGHT,
	COLUMN_PROSE, /* the last one: broken at blanks to fit the terminal */
};

/* Starts zeroed. */
struct table {
	struct libscols_table *lines;
	struct libscols_line *line;
	ARRAY(struct table_column) columns;
	size_t filled;
	struct text scratch;
};

#define AUTO_TABLE CLEANUP(table_free)

enum {
	TABLE_GAP = 2
};

/* Columns come first. With no titles at all there is no heading. */
void table_column(struct table *table, const char *title, enum column_kind kind);
/* Starts a row, which the cells then fill from the left. */
void table_row(struct table *table);
void table_cell(struct table *table, const char *text);
void table_cellf(struct table *table, const char *format, ...) PRINTF(2, 3);
/* Colours the last cell, if colour is on: "yellow", "red", "bold" and so on. */
void table_colour(struct table *table, const char *colour);
void table_print(struct table *table);
void table_free(struct table *table);
