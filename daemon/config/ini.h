/* Splits INI text into section headers and `key = value` entries. It knows no names. */
#pragma once

#include "base/log.h"

/* Set `next` and `end` to the text, which is changed in place and has a NUL at `end`. */
struct ini {
	char *next;
	char *end;
	unsigned lines_read;
	unsigned line; /* where the last entry, or the error, starts */
};

/* Either "[name argument]" or "name = argument". The strings lie in the text, and may be empty. */
struct ini_entry {
	bool is_header;
	char *name;
	char *argument;
};

/*
 * Returns 1 with the next entry, 0 at the end, or -EINVAL.
 *
 * A comment starts with `#` or `;`, at the start of a line or after a blank, outside quotes. In
 * the values of keys for which `hash_is_text` holds, `#` starts one only before a blank. A line
 * that ends in a backslash goes on in the next. Quotes around a whole value are dropped.
 */
int ini_next(struct ini *ini, bool (*hash_is_text)(const char *key), struct ini_entry *ret,
	     struct error *error);
