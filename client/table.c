#include "client/table.h"

#include <libsmartcols/libsmartcols.h>
#include <stdarg.h>

#include "base/log.h"
#include "client/terminal.h"

struct table_column {
	struct libscols_column *column;
	enum column_kind kind;
	size_t width;
};

static void *or_exit(void *pointer)
{
	if (!pointer) {
		log_error("out of memory");
		exit(EXIT_FAILURE);
	}
	return pointer;
}

static const char *escape(struct table *table, const char *text)
{
	table->scratch.length = 0;
	terminal_escape(&table->scratch, text);
	return text_string(&table->scratch);
}

void table_column(struct table *table, const char *title, enum column_kind kind)
{
	if (!table->lines) {
		table->lines = or_exit(scols_new_table());
		scols_table_enable_noheadings(table->lines, true);
		scols_table_enable_noencoding(table->lines, true);
		scols_table_enable_colors(table->lines, terminal_has_colour());
		scols_table_set_termforce(table->lines, SCOLS_TERMFORCE_NEVER);
		scols_table_set_column_separator(table->lines, "  ");
	}
	if (*title)
		scols_table_enable_noheadings(table->lines, false);
	*ARRAY_PUSH(NULL, &table->columns) = (struct table_column){
		.column =
			or_exit(scols_table_new_column(table->lines, escape(table, title), 0,
						       kind == COLUMN_RIGHT ? SCOLS_FL_RIGHT : 0)),
		.kind = kind,
		.width = terminal_columns(title),
	};
}

void table_row(struct table *table)
{
	table->line = or_exit(scols_table_new_line(table->lines, NULL));
	table->filled = 0;
}

void table_cell(struct table *table, const char *text)
{
	struct table_column *column = &table->columns.items[table->filled];

	column->width = MAX(column->width, terminal_columns(text));
	scols_line_set_data(table->line, table->filled++, escape(table, text));
}

void table_cellf(struct table *table, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	table_cell(table, or_exit(text));
}

void table_colour(struct table *table, const char *colour)
{
	scols_cell_set_color(scols_line_get_cell(table->line, table->filled - 1), colour);
}

void table_print(struct table *table)
{
	scols_print_table(table->lines);
}

void table_free(struct table *table)
{
	scols_unref_table(table->lines);
	free(table->columns.items);
	text_free(&table->scratch);
}
