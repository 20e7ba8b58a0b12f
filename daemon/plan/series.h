/* The names of an event's Prometheus series. */
#pragma once

#include "base/memory.h"

/*
 * "<name>[_<unit>]", in lower case with each run of other characters as one "_". It goes between
 * "pmc_" or "pmc_cgroup_" and, unless the event is a gauge, "_total".
 */
const char *series_stem(struct arena *arena, const char *name, const char *unit);
