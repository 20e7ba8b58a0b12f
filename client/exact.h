/* Keeps every digit of a parsed reply. cJSON alone rounds from 2^53, which totals pass in days. */
#pragma once

#include "base/json.h"

/* Ties each number in `tree` to its digits in `source`, which must outlive the tree. */
void exact_attach(cJSON *tree, const char *source);
/* Gives a number a new value, in place of its digits. */
void exact_replace(cJSON *number, double value);

/* Appends a number as it came, or nothing if `number` is not one. */
void exact_add(struct text *out, const cJSON *number);
/* As json_real(), with the digits that it came with. */
void exact_add_json(struct text *out, const char *key, const cJSON *number);
/* Appends `later` minus `earlier`. Returns false if either is no plain count, or if it fell. */
bool exact_add_rise(struct text *out, const cJSON *earlier, const cJSON *later);
/* Prints a tree to standard output as one line of JSON. */
void exact_print(const cJSON *tree);
