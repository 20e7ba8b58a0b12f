/* The doctor's report, which `pmcctl doctor` and `pmcmond --doctor` both print. */
#pragma once

#include "base/json.h"

/*
 * Prints `reply`, the text of a Doctor reply's parameters, for a person or as it is. Returns the
 * exit status: 1 if a finding is a problem.
 */
int findings_print(const char *reply, bool as_json);
