#include "daemon/store/store.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/thread.h"
#include "daemon/store/budget.h"
#include "daemon/store/folder.h"

enum {
	/* What may wait for a disk that is stuck or full. */
	QUEUE_LIMIT = 16 << 20,
	LARGE_WRITE = 64 << 10,
};

/* A write that has taken this long is reported. */
#define STUCK_AFTER (10 * SECOND)

struct queued_part {
	STAILQ_ENTRY(queued_part) link;
	struct part part;
};

STAILQ_HEAD(part_list, queued_part);

struct store {
	int folder;
	char *path;
	bool is_copy;
	uint64_t first_stretch;
	pthread_t writer;
	struct database *database; /* the writer's; NULL while it cannot be opened */
	struct budget budget;	   /* the writer's too */
	atomic_bool is_unopened;   /* for readers, who then have memory only */

	/* The lock is for the rest, and is never held during a system call on the store. */
	pthread_mutex_t lock;
	pthread_cond_t wake;
	struct part_list queue;
	size_t queued_size; /* with what the writer has taken */
	uint64_t losses;
	uint64_t size_limit;
	uint64_t bytes;
	uint64_t writing_since; /* CLOCK_MONOTONIC, or 0 */
	bool due;
	bool suspect;
	bool closing;
	struct error problem;
};

static int open_database(struct store *store, struct error *error)
{
	int r = database_open(store->folder, DATABASE_WRITE, &store->database, error);

	store->is_unopened = r < 0;
	return r;
}

static int set_aside(struct store *store, struct error *error)
{
	AUTO_TEXT struct text name = { 0 };

	store->is_unopened = true;
	database_close(TAKE(store->database));

	int r = folder_set_aside(store->folder, &name);

	if (r < 0)
		return fail_with(error, -EIO, "it is damaged, and cannot be set aside: %s",
				 strerror(-r));
	log_warning("the store is damaged (%s); it is kept as %s/%s, and a new one begins",
		    error->text, store->path, text_string(&name));
	pthread_mutex_lock(&store->lock);
	store->losses++;
	pthread_mutex_unlock(&store->lock);
	return open_database(store, error);
}

static size_t size_of(const struct queued_part *queued)
{
	return sizeof(*queued) + block_size(&queued->part.block);
}

/* Frees the parts before `end`, and returns their size. */
static size_t free_parts(struct part_list *parts, const struct queued_part *end)
{
	size_t size = 0;

	for (struct queued_part *first; (first = STAILQ_FIRST(parts)) != end;) {
		STAILQ_REMOVE_HEAD(parts, link);
		size += size_of(first);
		block_clear(&first->part.block);
		free(first);
	}
	return size;
}

/* Takes those that are written off the list, and adds their size to `*written`. */
static int write_parts(struct store *store, struct part_list *parts, uint64_t size_limit,
		       size_t *written, struct error *error)
{
	struct budget *budget = &store->budget;
	int r = 0;

	if (budget->database != store->database || budget->size_limit != size_limit)
		*budget = (struct budget){ .database = store->database, .size_limit = size_limit };
	for (struct queued_part *next = STAILQ_FIRST(parts); next && r == 0;) {
		r = budget_add(budget, &next->part, error);
		next = STAILQ_NEXT(next, link);
		if (r < 0 || (next && !budget_must_commit(budget)))
			continue;
		r = database_commit(store->database, error);
		if (r == 0)
			*written += free_parts(parts, next);
	}
	/* What was deleted to make room is back. */
	if (r < 0)
		budget->room = 0;
	return r;
}

static int write_or_recover(struct store *store, struct part_list *parts, uint64_t size_limit,
			    bool suspect, size_t *written, struct error *error)
{
	int r = folder_check_room(store->folder, error);

	if (r == 0 && !store->database)
		r = open_database(store, error);
	if (r == 0 && suspect)
		r = database_check(store->database, error);
	if (r == 0)
		r = write_parts(store, parts, size_limit, written, error);
	if (r == -EUCLEAN && (r = set_aside(store, error)) == 0)
		r = write_parts(store, parts, size_limit, written, error);
	return r;
}

/* It is called, and returns, with the lock held. What cannot be written stays in the queue. */
static void write_queue(struct store *store)
{
	struct part_list parts = STAILQ_HEAD_INITIALIZER(parts);
	uint64_t size_limit = store->size_limit;
	bool suspect = store->suspect, was_failing = *store->problem.text;
	size_t written = 0;
	struct error error;

	STAILQ_CONCAT(&parts, &store->queue);
	store->due = store->suspect = false;
	store->writing_since = clock_now(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&store->lock);

	int r = write_or_recover(store, &parts, size_limit, suspect, &written, &error);
	uint64_t bytes = folder_store_size(store->folder);

	/* A whole block passes through several copies, whose pages would stay resident. */
	if (written >= LARGE_WRITE)
		malloc_trim(0);
	if (r < 0 && !was_failing)
		log_warning("the store in %s is not being written: %s", store->path, error.text);
	if (r == 0 && was_failing)
		log_info("the store in %s is being written again", store->path);

	pthread_mutex_lock(&store->lock);
	STAILQ_CONCAT(&parts, &store->queue);
	STAILQ_CONCAT(&store->queue, &parts);
	store->queued_size -= written;
	store->bytes = bytes;
	store->writing_since = 0;
	error_set(&store->problem, "%s", r < 0 ? error.text : "");
}

static void *run_writer(void *context)
{
	struct store *store = context;
	bool last = false;

	pthread_mutex_lock(&store->lock);
	while (!last) {
		while (!store->due && !store->closing)
			pthread_cond_wait(&store->wake, &store->lock);
		last = store->closing;
		write_queue(store);
	}

	bool is_sound = !*store->problem.text;

	pthread_mutex_unlock(&store->lock);
	if (is_sound)
		budget_release_space(store->database);
	return NULL;
}

static struct store *store_new(int folder, const char *path)
{
	struct store *store = xmalloc(sizeof(*store));

	*store = (struct store){ .folder = folder,
				 .path = xstrdup(path),
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .wake = PTHREAD_COND_INITIALIZER,
				 .queue = STAILQ_HEAD_INITIALIZER(store->queue) };
	return store;
}

static void store_free(struct store *store)
{
	free_parts(&store->queue, NULL);
	database_close(store->database);
	close_descriptor(&store->folder);
	free(store->path);
	free(store);
}

static int open_for_writing(struct store *store, struct error *error)
{
	AUTO_ARENA struct arena arena = { 0 };
	stretch_array stretches = { 0 };
	int r = open_database(store, error);

	if (r == 0)
		r = database_list_stretches(store->database, &arena, &stretches, error);
	if (r == -EUCLEAN)
		r = set_aside(store, error);
	/* The time keeps numbers apart where the database could not be asked. */
	store->first_stretch = clock_now(CLOCK_REALTIME) / MICROSECOND;
	FOR_EACH(stretch, &stretches)
		store->first_stretch = MAX(store->first_stretch, stretch->number + 2);
	return r;
}

int store_open(int folder, const char *path, struct store **ret, struct error *error)
{
	struct store *store = store_new(folder, path);
	int r = open_for_writing(store, error);

	/* Any other failure, such as a full disk, may pass. The writer reports it. */
	if (r != -EPROTONOSUPPORT && (r = thread_start(&store->writer, run_writer, store)) < 0)
		error_set(error, "cannot start a thread: %s", strerror(-r));
	if (r < 0) {
		store_free(store);
		return fail_with(error, -EIO, "cannot use the store in %s: %s", path, error->text);
	}
	store->bytes = folder_store_size(folder);
	*ret = store;
	return 0;
}

int store_open_copy(const char *path, struct store **ret, struct error *error)
{
	struct store *store = store_new(-1, path);
	int r = store->folder = folder_open_copy(path, error);

	store->is_copy = true;
	if (r >= 0)
		r = database_open(store->folder, DATABASE_READ_COPY, &store->database, error);
	if (r < 0) {
		store_free(store);
		return fail_with(error, -EIO, "cannot read the store in %s: %s", path, error->text);
	}
	database_close(TAKE(store->database));
	*ret = store;
	return 0;
}

static void wake_writer(struct store *store, bool *reason)
{
	pthread_mutex_lock(&store->lock);
	*reason = true;
	pthread_mutex_unlock(&store->lock);
	pthread_cond_signal(&store->wake);
}

void store_close(struct store *store)
{
	if (!store)
		return;
	if (!store->is_copy) {
		wake_writer(store, &store->closing);
		pthread_join(store->writer, NULL);
	}
	if (store->queued_size > 0)
		log_warning("the latest ticks are not in the store: %s", store->problem.text);
	store_free(store);
}

void store_set_size(struct store *store, uint64_t size_limit)
{
	pthread_mutex_lock(&store->lock);
	store->size_limit = size_limit;
	pthread_mutex_unlock(&store->lock);
}

uint64_t store_first_stretch(const struct store *store)
{
	return store->first_stretch;
}

void store_add(struct store *store, const struct block *block, struct block_mark *mark)
{
	pthread_mutex_lock(&store->lock);
	if (mark->losses != store->losses)
		*mark = (struct block_mark){ .losses = store->losses };
	if (store->queued_size > QUEUE_LIMIT) {
		store->losses++;
	} else if (block->numbers.length > mark->numbers) {
		struct queued_part *queued = xcalloc(1, sizeof(*queued));
		struct part *part = &queued->part;

		part->block.id = block->id;
		part->offset = mark->numbers;
		text_append(&part->block.names, block->names.data + mark->names,
			    block->names.length - mark->names);
		text_append(&part->block.numbers, block->numbers.data + mark->numbers,
			    block->numbers.length - mark->numbers);
		STAILQ_INSERT_TAIL(&store->queue, queued, link);
		store->queued_size += size_of(queued);
		mark->names = block->names.length;
		mark->numbers = block->numbers.length;
	}
	pthread_mutex_unlock(&store->lock);
}

void store_commit(struct store *store)
{
	wake_writer(store, &store->due);
}

void store_suspect_damage(struct store *store)
{
	wake_writer(store, &store->suspect);
}

struct store_status store_status(struct store *store)
{
	pthread_mutex_lock(&store->lock);

	struct store_status status = { store->path, store->bytes, store->queued_size,
				       store->problem };
	uint64_t waited = clock_now(CLOCK_MONOTONIC) - store->writing_since;

	if (store->writing_since && waited > STUCK_AFTER)
		error_set(&status.problem, "the disk has not finished a write for %.0f s",
			  duration_seconds(waited));
	pthread_mutex_unlock(&store->lock);
	return status;
}

int store_connect(struct store *store, struct database **ret, struct error *error)
{
	*ret = NULL;
	if (store->is_unopened)
		return 0;
	return database_open(store->folder, store->is_copy ? DATABASE_READ_COPY : DATABASE_READ,
			     ret, error);
}
