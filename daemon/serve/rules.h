/* The configured metrics as Prometheus recording rules. */
#pragma once

#include "daemon/plan/plan.h"

/* Writes a rule file, with every alternative of every metric: those of other machines too. */
void rules_write(struct text *out, const struct plan *plan);
