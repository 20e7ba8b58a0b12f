/* Makes verdicts. */
#pragma once

#include "daemon/event/resolve.h"

#define VERDICT_OK ((struct verdict){ STATE_OK, NULL, NULL })

/* A verdict with no remedy, whose reason is a printf format. */
#define VERDICT(arena, state, ...) \
	((struct verdict){ state, arena_printf(arena, __VA_ARGS__), NULL })
