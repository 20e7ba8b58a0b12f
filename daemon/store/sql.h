/*
 * Runs statements on one connection. A failure rolls the transaction back, and gives -EUCLEAN if
 * the database is damaged and -EIO otherwise.
 */
#pragma once

#include "daemon/store/sqlite.h"

struct sql {
	sqlite3 *connection;
	bool writing; /* a transaction is open */
};

/* For a result of SQLite's that is no success. */
int sql_fail(struct sql *sql, int result, struct error *error);
int sql_execute(struct sql *sql, const char *text, struct error *error);
int sql_prepare(struct sql *sql, const char *text, sqlite3_stmt **ret, struct error *error);
/* Parameters that the statement does not have are passed over. */
void sql_bind_integers(sqlite3_stmt *statement, int first, const uint64_t *values, size_t count);
/* Returns 1 with a row. Otherwise the statement is ready to run again. */
int sql_next_row(struct sql *sql, sqlite3_stmt *statement, struct error *error);
uint64_t sql_integer(sqlite3_stmt *statement, int column);

/* These run a statement that gives one row of integers. */
int sql_get_integers(struct sql *sql, sqlite3_stmt *statement, uint64_t *values, int count,
		     struct error *error);
int sql_query_integers(struct sql *sql, const char *text, uint64_t *values, int count,
		       struct error *error);
