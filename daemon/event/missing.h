/* Explains why a name means nothing here, and what the user may have meant. */
#pragma once

#include "daemon/event/catalogue.h"

/* Whether a PMU's name is one that some common machine has. */
bool pmu_is_well_known(const char *name);

struct verdict missing_pmu(struct resolver *resolver, const char *name, struct arena *arena);
/* For an event that its vendor defines on a PMU that is not here. */
struct verdict missing_vendor_pmu(const struct resolver *resolver, const char *pmu,
				  const char *name, struct arena *arena);
/* `pmu` is what the user wrote for `lexicons`, or NULL for a bare name. */
struct verdict missing_event(struct resolver *resolver, const char *pmu,
			     const lexicon_array *lexicons, const char *name, struct arena *arena);
struct verdict missing_tracepoint(struct resolver *resolver, const struct tracepoint *wanted,
				  struct arena *arena);
