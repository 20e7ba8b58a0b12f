/* Keeps the database and its log within `store_size`, by deleting the oldest blocks. */
#pragma once

#include "daemon/store/database.h"

/* Starts with the first two members set. */
struct budget {
	struct database *database;
	uint64_t size_limit;
	size_t uncommitted; /* bytes */
	uint64_t room;	    /* that is known to be left */
};

/* Adds a part in the open transaction, or in a new one. Fails as the database does. */
int budget_add(struct budget *budget, const struct part *part, struct error *error);
/* Whether so much has been added that a commit must come next. */
bool budget_must_commit(const struct budget *budget);
/* For a clean stop: empties the log, and gives back the pages that a block's parts left free. */
void budget_release_space(struct database *database);
