#include "daemon/store/sql.h"

int sql_fail(struct sql *sql, int result, struct error *error)
{
	int cause = sqlite.sqlite3_system_errno(sql->connection);
	bool has_cause = cause && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN);

	error_set(error, "%s",
		  has_cause ? strerror(cause) : sqlite.sqlite3_errmsg(sql->connection));
	if (sql->writing)
		sqlite.sqlite3_exec(sql->connection, "ROLLBACK", NULL, NULL, NULL);
	sql->writing = false;
	/* The statements are right, so a plain error means that the tables are not. */
	if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR)
		return -EUCLEAN;
	return -EIO;
}

int sql_execute(struct sql *sql, const char *text, struct error *error)
{
	int result = sqlite.sqlite3_exec(sql->connection, text, NULL, NULL, NULL);

	return result == SQLITE_OK ? 0 : sql_fail(sql, result, error);
}

void sql_bind_integers(sqlite3_stmt *statement, int first, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sqlite.sqlite3_bind_int64(statement, first + (int)i, (int64_t)values[i]);
}

int sql_next_row(struct sql *sql, sqlite3_stmt *statement, struct error *error)
{
	int result = sqlite.sqlite3_step(statement);

	if (result == SQLITE_ROW)
		return 1;
	sqlite.sqlite3_reset(statement);
	return result == SQLITE_DONE ? 0 : sql_fail(sql, result, error);
}

uint64_t sql_integer(sqlite3_stmt *statement, int column)
{
	return (uint64_t)sqlite.sqlite3_column_int64(statement, column);
}

int sql_get_integers(struct sql *sql, sqlite3_stmt *statement, uint64_t *values, int count,
		     struct error *error)
{
	int r;

	while ((r = sql_next_row(sql, statement, error)) > 0)
		for (int i = 0; i < count; i++)
			values[i] = sql_integer(statement, i);
	return r;
}

int sql_prepare(struct sql *sql, const char *text, sqlite3_stmt **ret, struct error *error)
{
	int result = sqlite.sqlite3_prepare_v2(sql->connection, text, -1, ret, NULL);

	return result == SQLITE_OK ? 0 : sql_fail(sql, result, error);
}

int sql_query_integers(struct sql *sql, const char *text, uint64_t *values, int count,
		       struct error *error)
{
	sqlite3_stmt *statement = NULL;
	int r = sql_prepare(sql, text, &statement, error);

	if (r == 0)
		r = sql_get_integers(sql, statement, values, count, error);
	sqlite.sqlite3_finalize(statement);
	return r;
}
