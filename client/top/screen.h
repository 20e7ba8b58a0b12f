/* The terminal, through ncurses. It is loaded on demand, so other verbs start without it. */
#pragma once

#include "base/log.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_BAR,
	STYLE_SELECTED,
	STYLE_WARNING,
	STYLE_TREND,
	STYLE_COLD, /* the first of HEAT_STYLES */
};

enum {
	HEAT_STYLES = 4
};

/* Other keys are their bytes. */
enum key {
	KEY_NONE = -1,
	KEY_ERASE = '\b',
	KEY_RETURN = '\n',
	KEY_ESCAPE = 27,
	KEY_ABOVE = 256,
	KEY_BELOW,
	KEY_BEFORE,
	KEY_AFTER,
	KEY_PAGE_ABOVE,
	KEY_PAGE_BELOW,
	KEY_FIRST,
	KEY_LAST,
	KEY_OTHER,
};

struct screen_size {
	int rows, columns;
};

int screen_open(struct error *error);
/* Gives the terminal back until the next screen_show(). */
void screen_leave(void);
void screen_close(void);

/* Does not wait. */
int screen_key(void);

/* Starts an empty frame. */
struct screen_size screen_begin(void);
/* Puts any bytes into `width` columns, padded or cut. A negative width aligns them right. */
void screen_put(int row, int column, int width, enum style style, const char *text);
void screen_show(void);
