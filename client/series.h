/* A Series in a reply of History. */
#pragma once

#include "client/reading/reading.h"

/* Its name, unit and kind. */
struct item series_item(const cJSON *series);
/* Its points or the reply's times, with NaN for a gap. The caller frees them. */
double *series_numbers(const cJSON *array, size_t *ret_count);
