#include "client/table.h"

#include <ctype.h>
#include <libsmartcols/libsmartcols.h>
#include <stdarg.h>

#include "client/terminal.h"

enum {
	NARROWEST_PROSE = 30,
	NARROWEST_NAME = 12,
	/* libsmartcols needs about a kilobyte for a row, so it gets this many at a time. */
	BATCH_ROWS = 1024,
};

struct table_column {
	const char *title;
	enum column_kind kind;
	size_t width;
	size_t widest_cell;
};

struct table_cell {
	const char *text;
	const char *colour;
};

static void *or_exit(void *pointer)
{
	if (!pointer)
		exit_out_of_memory();
	return pointer;
}

static const char *keep_escaped(struct table *table, const char *text)
{
	table->scratch.length = 0;
	terminal_escape(&table->scratch, text);
	return arena_strdup(&table->arena, text_string(&table->scratch));
}

void table_column(struct table *table, const char *title, enum column_kind kind)
{
	*ARRAY_PUSH(&table->arena, &table->columns) =
		(struct table_column){ keep_escaped(table, title), kind, terminal_columns(title),
				       0 };
}

const char *table_capitals(struct table *table, const char *text)
{
	char *copy = arena_strdup(&table->arena, text);

	for (char *letter = copy; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return copy;
}

static void finish_row(struct table *table)
{
	while (table->cells.count % table->columns.count)
		ARRAY_PUSH(NULL, &table->cells)->text = "";
}

void table_row(struct table *table)
{
	finish_row(table);
	table->row_start = table->cells.count;
}

void table_cell(struct table *table, const char *text)
{
	struct table_column *column = &table->columns.items[table->cells.count - table->row_start];
	size_t width = terminal_columns(text);

	column->widest_cell = MAX(column->widest_cell, width);
	column->width = MAX(column->width, width);
	ARRAY_PUSH(NULL, &table->cells)->text = keep_escaped(table, text);
}

void table_cellf(struct table *table, const char *format, ...)
{
	AUTO_TEXT struct text text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	text_vprintf(&text, format, arguments);
	va_end(arguments);
	table_cell(table, text_string(&text));
}

void table_colour(struct table *table, const char *colour)
{
	table->cells.items[table->cells.count - 1].colour = colour;
}

/* A figure is never folded, but the title above it may be. */
static size_t narrowest(const struct table_column *column)
{
	if (column->kind == COLUMN_RIGHT || column->kind == COLUMN_WHOLE)
		return MAX(column->widest_cell, NARROWEST_NAME);
	return column->kind == COLUMN_PROSE ? NARROWEST_PROSE : NARROWEST_NAME;
}

/* Prose gives way first, and then whichever column is the widest. */
static struct table_column *next_to_narrow(struct table *table)
{
	struct table_column *widest = NULL;

	FOR_EACH(column, &table->columns) {
		if (column->width <= narrowest(column))
			continue;
		if (column->kind == COLUMN_PROSE)
			return column;
		if (!widest || column->width > widest->width)
			widest = column;
	}
	return widest;
}

static size_t excess_width(const struct table *table)
{
	size_t needed = TABLE_GAP * (table->columns.count - 1);

	FOR_EACH(column, &table->columns)
		needed += column->width;
	return terminal_has_width() ? needed - MIN(needed, terminal_width()) : 0;
}

bool table_fits(const struct table *table)
{
	return excess_width(table) == 0;
}

static void fit(struct table *table)
{
	struct table_column *next;

	for (size_t excess = excess_width(table); excess > 0 && (next = next_to_narrow(table));
	     excess--)
		next->width--;
}

/* Takes one line's worth from the front of a cell, ending after a blank or a mark if it can. */
static const char *take_line(struct table *table, struct table_cell *cell, size_t width)
{
	size_t length = terminal_fit(cell->text, width);
	const char *start = cell->text;
	const char *marks = memchr(start, ' ', length) ? " " : "/,:._-";

	if (start[length] && start[length] != ' ')
		for (size_t end = length; end > length / 3; end--)
			if (strchr(marks, start[end - 1])) {
				length = end;
				break;
			}
	cell->text += length + strspn(start + length, " ");
	while (length > 0 && start[length - 1] == ' ')
		length--;
	table->scratch.length = 0;
	text_append(&table->scratch, start, length);
	return text_string(&table->scratch);
}

static void add_row(struct table *table, struct libscols_table *lines, struct table_cell *cells)
{
	for (bool more = true; more;) {
		struct libscols_line *line = or_exit(scols_table_new_line(lines, NULL));

		more = false;
		for (size_t i = 0; i < table->columns.count; i++) {
			scols_line_set_data(
				line, i,
				take_line(table, &cells[i], table->columns.items[i].width));
			scols_cell_set_color(scols_line_get_cell(line, i), cells[i].colour);
			more |= *cells[i].text != '\0';
		}
	}
}

/* Its first line is blank and not for printing: it gives every batch the same widths. */
static struct libscols_table *new_batch(struct table *table)
{
	struct libscols_table *lines = or_exit(scols_new_table());

	scols_table_enable_noheadings(lines, true);
	scols_table_enable_noencoding(lines, true);
	scols_table_enable_colors(lines, terminal_has_colour());
	scols_table_set_termforce(lines, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(lines, "  ");
	FOR_EACH(column, &table->columns)
		or_exit(scols_table_new_column(lines, "", 0,
					       column->kind == COLUMN_RIGHT ? SCOLS_FL_RIGHT : 0));

	struct libscols_line *ruler = or_exit(scols_table_new_line(lines, NULL));

	for (size_t i = 0; i < table->columns.count; i++)
		scols_line_set_data(
			ruler, i,
			arena_printf(&table->arena, "%*s", (int)table->columns.items[i].width, ""));
	return lines;
}

static void add_titles(struct table *table, struct libscols_table *lines)
{
	struct table_cell *titles =
		ARENA_NEW(&table->arena, struct table_cell, table->columns.count);
	bool titled = false;

	FOR_EACH(column, &table->columns) {
		titles[column - table->columns.items] =
			(struct table_cell){ column->title, "bold" };
		titled |= *column->title != '\0';
	}
	if (titled)
		add_row(table, lines, titles);
}

static void print_batch(struct libscols_table *lines)
{
	AUTO_FREE char *text = NULL;

	scols_print_table_to_string(lines, &text);
	scols_unref_table(lines);

	char *rest = text;

	strsep(&rest, "\n");
	for (char *line; (line = strsep(&rest, "\n"));) {
		size_t length = strlen(line);

		while (length > 0 && line[length - 1] == ' ')
			length--;
		printf("%.*s\n", (int)length, line);
	}
}

void table_print(struct table *table)
{
	finish_row(table);
	fit(table);

	struct libscols_table *lines = new_batch(table);

	add_titles(table, lines);
	for (size_t row = 0; row < table->cells.count / table->columns.count; row++) {
		if (row > 0 && row % BATCH_ROWS == 0) {
			print_batch(lines);
			lines = new_batch(table);
		}
		add_row(table, lines, &table->cells.items[row * table->columns.count]);
	}
	print_batch(lines);
}

void table_free(struct table *table)
{
	arena_free(&table->arena);
	free(table->cells.items);
	text_free(&table->scratch);
}
