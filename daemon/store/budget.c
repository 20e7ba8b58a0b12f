#include "daemon/store/budget.h"

enum {
	/* For the pages of the trees that adding a row may split. */
	ROW_MARGIN = 6 * DATABASE_PAGE_SIZE,
	LOG_LIMIT = 16 << 20,
};

static uint64_t log_limit(const struct budget *budget)
{
	return MIN(budget->size_limit / 2, LOG_LIMIT);
}

bool budget_must_commit(const struct budget *budget)
{
	return budget->uncommitted >= log_limit(budget) / 8;
}

/* A quarter of the log's limit is for earlier commits, and the rest for the next. */
static int begin_transaction(struct budget *budget, struct error *error)
{
	if (database_log_size(budget->database) > log_limit(budget) / 4) {
		int r = database_checkpoint(budget->database, error);

		if (r < 0)
			return r;
		if (database_log_size(budget->database) > log_limit(budget) / 2)
			return fail_with(error, -EIO, "a reader has held it for too long");
	}
	budget->uncommitted = 0;
	return database_begin(budget->database, error);
}

/* For a limit that was lowered. It goes in steps that fit in the log. */
static int shrink_file(struct budget *budget, struct error *error)
{
	int r = database_vacuum(budget->database, 32, error);

	r = r ?: database_commit(budget->database, error);
	return r ?: begin_transaction(budget, error);
}

/* Ticks may take three quarters of the space. The minutes of those that go are there already. */
static int delete_oldest_block(struct database *database, struct error *error)
{
	uint64_t sizes[RESOLUTION_COUNT] = { 0 };
	int r = database_sum_sizes(database, sizes, error);
	enum resolution resolution = sizes[TICKS] > 3 * sizes[MINUTES] ? TICKS : MINUTES;

	return r ?: database_delete_oldest(database, resolution, error);
}

/* Returns 1 once `needed` more bytes fit, and 0 if they never will. */
static int make_room(struct budget *budget, uint64_t needed, struct error *error)
{
	uint64_t limit = budget->size_limit - log_limit(budget), pages = 0, free_pages = 0;
	int r;

	if (needed >= limit)
		return 0;
	/* SQLite compiles a pragma each time, so the pages are counted only when they must be. */
	if (needed <= budget->room) {
		budget->room -= needed;
		return 1;
	}
	budget->room = 0;
	while ((r = database_count_pages(budget->database, &pages, &free_pages, error)) == 0) {
		if (pages * DATABASE_PAGE_SIZE > limit && free_pages > 0) {
			if ((r = shrink_file(budget, error)) < 0)
				return r;
		} else if ((pages - free_pages) * DATABASE_PAGE_SIZE + needed <= limit) {
			budget->room = limit - (pages - free_pages) * DATABASE_PAGE_SIZE - needed;
			return 1;
		} else if ((r = delete_oldest_block(budget->database, error)) <= 0) {
			return r;
		}
	}
	return r;
}

int budget_add(struct budget *budget, const struct part *part, struct error *error)
{
	struct database *database = budget->database;
	AUTO_TEXT struct text names = { 0 };
	int r = database_is_writing(database) ? 0 : begin_transaction(budget, error);

	if (r < 0)
		return r;
	database_deflate_names(&part->block.names, &names);

	size_t size = names.length + part->block.numbers.length;

	/* It would overrun the log. A whole block that is skipped keeps its earlier parts. */
	if (size > log_limit(budget) / 3)
		return 0;
	if (part->offset == 0)
		r = database_delete_block(database, part->block.id, error);
	if (r == 0)
		r = make_room(budget, size + size / 64 + ROW_MARGIN, error);
	budget->uncommitted += size + DATABASE_PAGE_SIZE;
	return r > 0 ? database_insert(database, part, &names, error) : r;
}

void budget_release_space(struct database *database)
{
	struct error ignored;

	/* No more pages move than fit in the smallest log. */
	if (database_checkpoint(database, &ignored) == 0 &&
	    database_vacuum(database, 64, &ignored) == 0)
		database_checkpoint(database, &ignored);
}
