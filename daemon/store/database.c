#include "daemon/store/database.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/store/sql.h"

#define LOG_FILE DATABASE_FILE "-wal"

enum {
	APPLICATION_ID = 0x706d636d, /* "pmcm" */
	/* Shorter names are of a few new domains, in a part that the whole block will replace. */
	SHORTEST_DEFLATED = 2048,
	NAMES_LIMIT = 64 << 20,
};

/* Rows are never updated, so the order of their rowids is the order of recording. */
static const char create_tables[] =
	"CREATE TABLE parts (stretch INTEGER, subject INTEGER, resolution INTEGER,"
	" start_usec INTEGER, end_usec INTEGER, position INTEGER, size INTEGER,"
	" names_length INTEGER, names_crc INTEGER, numbers_crc INTEGER, names BLOB, numbers BLOB);"
	"CREATE INDEX parts_by_time ON parts"
	" (stretch, subject, resolution, start_usec, end_usec, size)";

enum statement {
	LIST_STRETCHES,
	LIST_BLOCKS,
	LOAD_NAMES,
	LOAD_ALL,
	DELETE_BLOCK,
	INSERT_PART,
	BEGIN,
	COMMIT,
	COUNT_PAGES,
	COUNT_FREE_PAGES,
	SUM_SIZES,
	DELETE_OLDEST,
	STATEMENT_COUNT,
};

/* The first five parameters of any statement are a block's id. */
#define SAME_KIND "FROM parts WHERE stretch = ?1 AND subject = ?2 AND resolution = ?3"
#define SAME_BLOCK SAME_KIND " AND start_usec = ?4"
#define BLOCK_KEY "stretch, subject, resolution, start_usec"

static const char *const statements[STATEMENT_COUNT] = {
	[LIST_STRETCHES] = "SELECT stretch, min(start_usec), max(end_usec) FROM parts GROUP BY 1",
	[LIST_BLOCKS] = "SELECT start_usec, max(end_usec) " SAME_KIND
			" AND start_usec < ?5 GROUP BY 1 HAVING max(end_usec) > ?4",
	[LOAD_NAMES] =
		"SELECT position, names_length, names_crc, names " SAME_BLOCK " ORDER BY end_usec",
	[LOAD_ALL] =
		"SELECT position, names_length, names_crc, names, numbers_crc, numbers " SAME_BLOCK
		" ORDER BY end_usec",
	[DELETE_BLOCK] = "DELETE " SAME_BLOCK,
	[INSERT_PART] = "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	[BEGIN] = "BEGIN IMMEDIATE",
	[COMMIT] = "COMMIT",
	[COUNT_PAGES] = "PRAGMA page_count",
	[COUNT_FREE_PAGES] = "PRAGMA freelist_count",
	[SUM_SIZES] =
		"SELECT sum(size * (resolution = 0)), sum(size * (resolution = 1)) FROM parts",
	[DELETE_OLDEST] = "DELETE FROM parts WHERE (" BLOCK_KEY ") = (SELECT " BLOCK_KEY
			  " FROM parts WHERE resolution = ?3 ORDER BY 1, 4 LIMIT 1)",
};

struct database {
	int folder;
	struct sql sql;
	sqlite3_stmt *statements[STATEMENT_COUNT];
	struct libdeflate_decompressor *inflater;
};

static sqlite3_stmt *bind_id(struct database *database, enum statement which, struct block_id id)
{
	const uint64_t values[] = { id.stretch, id.table, id.resolution, id.start / MICROSECOND,
				    id.end / MICROSECOND };

	sql_bind_integers(database->statements[which], 1, values, LENGTH(values));
	return database->statements[which];
}

static uint64_t get_time(sqlite3_stmt *statement, int column)
{
	return MIN(sql_integer(statement, column), LATEST_TIME / MICROSECOND) * MICROSECOND;
}

static int create_store(struct database *database, struct error *error)
{
	AUTO_TEXT struct text sql = { 0 };

	text_printf(&sql,
		    "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL;"
		    "PRAGMA journal_mode = WAL; BEGIN; %s; PRAGMA application_id = %d;"
		    "PRAGMA user_version = %d; COMMIT",
		    DATABASE_PAGE_SIZE, create_tables, APPLICATION_ID, STORE_FORMAT);
	return sql_execute(&database->sql, text_string(&sql), error);
}

static int check_format(struct database *database, enum database_mode mode, struct error *error)
{
	enum {
		APPLICATION,
		FORMAT,
		TABLES
	};
	uint64_t found[3] = { 0 };
	int r = sql_query_integers(&database->sql,
				   "SELECT *, (SELECT count(*) FROM sqlite_master)"
				   " FROM pragma_application_id, pragma_user_version",
				   found, LENGTH(found), error);

	if (r < 0)
		return r;
	if (found[APPLICATION] == 0 && found[TABLES] == 0 && mode == DATABASE_WRITE)
		return create_store(database, error);
	if (found[APPLICATION] != APPLICATION_ID)
		return fail_with(error, -EUCLEAN, DATABASE_FILE " is no store of pmcmon's");
	if (found[FORMAT] > STORE_FORMAT)
		return fail_with(
			error, -EPROTONOSUPPORT,
			"it has format %ju, from a later release; this one reads format %d",
			(uintmax_t)found[FORMAT], STORE_FORMAT);
	return 0;
}

static uint64_t file_size(int folder, const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, 0) == 0 ? (uint64_t)status.st_size : 0;
}

static int open_connection(struct database *database, enum database_mode mode, struct error *error)
{
	static const char *const settings[] = {
		/* A short log is written over, which is cheaper to sync than a growing one. */
		[DATABASE_WRITE] = ("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 512;"
				    "PRAGMA secure_delete = OFF"),
		[DATABASE_READ] = "BEGIN",
		/* This keeps the index of the log in memory, and not in a file. */
		[DATABASE_READ_COPY] = "PRAGMA locking_mode = EXCLUSIVE",
	};
	bool is_copy = mode == DATABASE_READ_COPY;
	int flags = mode == DATABASE_WRITE ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
	char uri[80];

	/* SQLite would make a log where there is none, and pass over one if it is `immutable`. */
	snprintf(uri, sizeof(uri), "file:/proc/self/fd/%d/" DATABASE_FILE "?immutable=%d",
		 database->folder, is_copy && file_size(database->folder, LOG_FILE) == 0);

	int result = sqlite.sqlite3_open_v2(uri, &database->sql.connection,
					    flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
					    is_copy ? VFS_UNLOCKED : VFS_LOCKING);

	if (result != SQLITE_OK)
		return sql_fail(&database->sql, result, error);
	/* A database that turns out to be damaged, or of a later format, must stay as it is. */
	sqlite.sqlite3_db_config(database->sql.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1,
				 NULL);
	sqlite.sqlite3_db_config(database->sql.connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);

	int r = sql_execute(&database->sql, settings[mode], error);

	if (r < 0)
		return r;
	return sql_execute(&database->sql,
			   "PRAGMA busy_timeout = 2000; PRAGMA cache_size = -64;"
			   "PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON",
			   error);
}

int database_open(int folder, enum database_mode mode, struct database **ret, struct error *error)
{
	if (sqlite_load(error) < 0)
		return -EIO;
	/* SQLite gives its other files the mode of this one. */
	if (mode == DATABASE_WRITE && file_size(folder, DATABASE_FILE) == 0) {
		AUTO_CLOSE int fd =
			openat(folder, DATABASE_FILE, O_CREAT | O_RDWR | O_CLOEXEC, 0600);

		if (fd < 0)
			return fail_with(error, -EIO, "cannot make " DATABASE_FILE ": %m");
	}

	struct database *database = xcalloc(1, sizeof(*database));
	size_t used = mode == DATABASE_WRITE ? STATEMENT_COUNT : DELETE_BLOCK;

	database->folder = folder;

	int r = open_connection(database, mode, error);

	if (r == 0)
		r = check_format(database, mode, error);
	for (size_t i = 0; r == 0 && i < used; i++)
		r = sql_prepare(&database->sql, statements[i], &database->statements[i], error);
	if (r < 0)
		database_close(TAKE(database));
	*ret = database;
	return r;
}

void database_close(struct database *database)
{
	if (!database)
		return;
	for (size_t i = 0; i < STATEMENT_COUNT; i++)
		sqlite.sqlite3_finalize(database->statements[i]);
	sqlite.sqlite3_close(database->sql.connection);
	libdeflate_free_decompressor(database->inflater);
	free(database);
}

int database_list_stretches(struct database *database, struct arena *arena, stretch_array *list,
			    struct error *error)
{
	sqlite3_stmt *row = database->statements[LIST_STRETCHES];
	int r;

	while ((r = sql_next_row(&database->sql, row, error)) > 0)
		if (get_time(row, 1) < get_time(row, 2))
			*ARRAY_PUSH(arena, list) = (struct stretch){ .number = sql_integer(row, 0),
								     get_time(row, 1),
								     get_time(row, 2) };
	return r;
}

int database_list_blocks(struct database *database, struct block_id range, struct arena *arena,
			 block_id_array *list, struct error *error)
{
	sqlite3_stmt *row = bind_id(database, LIST_BLOCKS, range);
	int r;

	while ((r = sql_next_row(&database->sql, row, error)) > 0) {
		range.start = get_time(row, 0);
		range.end = get_time(row, 1);
		*ARRAY_PUSH(arena, list) = range;
	}
	return r;
}

/* The blob after a column that has its checksum; NULL if they do not agree. */
static const void *get_checked_blob(sqlite3_stmt *row, int checksum_column, size_t *ret_size)
{
	const void *blob = sqlite.sqlite3_column_blob(row, checksum_column + 1) ?: "";

	*ret_size = (size_t)sqlite.sqlite3_column_bytes(row, checksum_column + 1);
	if (libdeflate_crc32(0, blob, *ret_size) != sql_integer(row, checksum_column))
		return NULL;
	return blob;
}

static bool append_names(struct database *database, sqlite3_stmt *row, struct text *out)
{
	size_t size, length = sql_integer(row, 1);
	const void *names = get_checked_blob(row, 2, &size);

	if (!names || length > NAMES_LIMIT - out->length)
		return false;
	if (size == length) {
		text_append(out, names, size);
		return true;
	}
	if (!database->inflater && !(database->inflater = libdeflate_alloc_decompressor()))
		exit_out_of_memory();
	if (libdeflate_deflate_decompress(database->inflater, names, size,
					  text_reserve(out, length), length, NULL) != 0)
		return false;
	out->length += length;
	return true;
}

static bool append_numbers(sqlite3_stmt *row, struct text *out)
{
	size_t size;
	const void *numbers = get_checked_blob(row, 4, &size);

	if (!numbers || sql_integer(row, 0) != out->length)
		return false;
	text_append(out, numbers, size);
	return true;
}

int database_load(struct database *database, struct block *block, bool with_numbers,
		  struct error *error)
{
	sqlite3_stmt *row = bind_id(database, with_numbers ? LOAD_ALL : LOAD_NAMES, block->id);
	int r;

	block->names.length = block->numbers.length = 0;
	while ((r = sql_next_row(&database->sql, row, error)) > 0) {
		/* The first parts of a block that was still open may have been deleted. */
		if (block->names.length == 0 && sql_integer(row, 0) > 0)
			break;
		if (!append_names(database, row, &block->names) ||
		    (with_numbers && !append_numbers(row, &block->numbers))) {
			r = fail_with(error, -EBADMSG, "a block is damaged");
			break;
		}
	}
	sqlite.sqlite3_reset(row);
	return MIN(r, 0);
}

uint64_t database_log_size(const struct database *database)
{
	return file_size(database->folder, LOG_FILE);
}

int database_count_pages(struct database *database, uint64_t *ret_all, uint64_t *ret_free,
			 struct error *error)
{
	return sql_get_integers(&database->sql, database->statements[COUNT_PAGES], ret_all, 1,
				error)
		       ?: sql_get_integers(&database->sql, database->statements[COUNT_FREE_PAGES],
					   ret_free, 1, error);
}

int database_sum_sizes(struct database *database, uint64_t ret[RESOLUTION_COUNT],
		       struct error *error)
{
	return sql_get_integers(&database->sql, database->statements[SUM_SIZES], ret,
				RESOLUTION_COUNT, error);
}

int database_delete_block(struct database *database, struct block_id id, struct error *error)
{
	return sql_next_row(&database->sql, bind_id(database, DELETE_BLOCK, id), error);
}

int database_delete_oldest(struct database *database, enum resolution resolution,
			   struct error *error)
{
	struct block_id oldest = { .resolution = resolution };

	return sql_next_row(&database->sql, bind_id(database, DELETE_OLDEST, oldest), error)
		       ?: sqlite.sqlite3_changes(database->sql.connection);
}

int database_vacuum(struct database *database, unsigned pages, struct error *error)
{
	char sql[48];

	snprintf(sql, sizeof(sql), "PRAGMA incremental_vacuum(%u)", pages);
	return sql_execute(&database->sql, sql, error);
}

int database_checkpoint(struct database *database, struct error *error)
{
	return sql_execute(&database->sql, "PRAGMA wal_checkpoint(TRUNCATE)", error);
}

bool database_is_writing(const struct database *database)
{
	return database->sql.writing;
}

int database_begin(struct database *database, struct error *error)
{
	int r = sql_next_row(&database->sql, database->statements[BEGIN], error);

	database->sql.writing = r == 0;
	return r;
}

int database_commit(struct database *database, struct error *error)
{
	int r = database->sql.writing
			? sql_next_row(&database->sql, database->statements[COMMIT], error)
			: 0;

	database->sql.writing = false;
	return r;
}

void database_deflate_names(const struct text *names, struct text *out)
{
	if (names->length >= SHORTEST_DEFLATED) {
		struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);

		if (!compressor)
			exit_out_of_memory();
		out->length = libdeflate_deflate_compress(compressor, names->data, names->length,
							  text_reserve(out, names->length),
							  names->length - 1);
		libdeflate_free_compressor(compressor);
	}
	if (out->length == 0)
		text_append(out, names->data, names->length);
}

int database_insert(struct database *database, const struct part *part, const struct text *names,
		    struct error *error)
{
	const struct text *numbers = &part->block.numbers;
	sqlite3_stmt *statement = bind_id(database, INSERT_PART, part->block.id);
	const uint64_t values[] = {
		part->offset,
		names->length + numbers->length,
		part->block.names.length,
		libdeflate_crc32(0, names->data, names->length),
		libdeflate_crc32(0, numbers->data, numbers->length),
	};

	sql_bind_integers(statement, 6, values, LENGTH(values));
	sqlite.sqlite3_bind_blob64(statement, 11, names->data, names->length, SQLITE_STATIC);
	sqlite.sqlite3_bind_blob64(statement, 12, numbers->data, numbers->length, SQLITE_STATIC);
	return sql_next_row(&database->sql, statement, error);
}

int database_check(struct database *database, struct error *error)
{
	uint64_t is_sound = true;
	int r = sql_query_integers(&database->sql,
				   "SELECT min(quick_check = 'ok') FROM pragma_quick_check",
				   &is_sound, 1, error);

	return is_sound ? r : fail_with(error, -EUCLEAN, "it fails SQLite's check");
}
