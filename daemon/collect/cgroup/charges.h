/* Moves what the hook has charged to accounts into their cgroups' rows. */
#pragma once

#include "daemon/collect/cgroup/waits.h"
#include "daemon/kernel/attribution.h"

/* Where a column of the table is in an account. */
struct column_source {
	bool is_counter; /* `index` is that of a charge, and else of a word */
	unsigned index;
};

struct charged_rows {
	const struct attribution_maps *maps;
	struct cgroup_row *const *of_account; /* NULL for one that is not used */
	struct cgroup_table *table;
	const struct column_source *sources; /* one for each of its events */
	struct waits *waits;
};

/* For the accounts in use that have been charged any time. */
void charges_collect(const struct charged_rows *rows);
/* The same from a note. */
void charges_collect_noted(const struct charged_rows *rows, const struct noted_tick *tick);
/* For an account that is given up, which must be left empty whatever it holds. */
void charges_collect_account(const struct charged_rows *rows, uint32_t number);
