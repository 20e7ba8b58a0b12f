/* A series as a row of bars. */
#pragma once

#include "base/text.h"

/*
 * Appends at most `width` bars, which rise from zero to the highest point. Where points must share
 * a bar it shows their highest, or a blank if one of them is a gap (NaN).
 */
void sparkline_add(struct text *out, const double *points, size_t count, size_t width);
