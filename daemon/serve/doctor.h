/* Why something is not counted here, and what would mend it. It changes nothing. */
#pragma once

#include "base/json.h"
#include "daemon/snapshot/sum.h"

/* Writes the member "findings". `test_pmu` also counts a loop of known length. */
void doctor_write(struct text *out, const struct window *window, bool test_pmu);
