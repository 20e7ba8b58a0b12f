/* What a person must know to read the numbers right: the sentences under a table. */
#pragma once

#include "client/reading/reading.h"

/* How much of the window an event was counted for, or "" if that needs no word. */
struct figure notes_coverage(const struct reading *reading, const struct item *item);

/* Each prints a blank line and a paragraph, or nothing. */
void notes_print_coverage(const struct reading *reading);
void notes_print_absent(const struct reading *reading);
void notes_print_left_out(const struct reading *reading);
/* The same for a list of CPUs, which may be NULL. */
void notes_print_cpus_left_out(const char *list);
