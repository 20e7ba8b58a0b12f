/*
 * Allocation. Running out of memory ends the program with a message and status 1, so no caller
 * checks for NULL. Values with the same lifetime, such as a plan, share an arena.
 */
#pragma once

#include "base/macros.h"

_Noreturn void exit_out_of_memory(void);
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *pointer, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *string) __attribute__((returns_nonnull));
char *xstrdup_or_null(const char *string);

/* Starts zeroed. */
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

#define AUTO_ARENA CLEANUP(arena_free)

/* Returns zeroed memory, aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *string);
char *arena_strdup_or_null(struct arena *arena, const char *string);
char *arena_strndup(struct arena *arena, const char *string, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/* A growing array that starts zeroed. A push may move the items. */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

typedef ARRAY(const char *) string_array;
typedef ARRAY(size_t) index_array;

bool strings_contain(const string_array *strings, const char *string);

/*
 * Appends a zeroed item and returns its address. With a NULL arena the items are on the heap, and
 * the owner frees `items`.
 */
#define ARRAY_PUSH(arena, array)                                                            \
	({                                                                                  \
		typeof(array) pushed = (array);                                             \
		if (pushed->count == pushed->capacity)                                      \
			pushed->items = array_grow(arena, pushed->items, &pushed->capacity, \
						   sizeof(*pushed->items));                 \
		memset(&pushed->items[pushed->count], 0, sizeof(*pushed->items));           \
		&pushed->items[pushed->count++];                                            \
	})

/* Declares `item` as a pointer to each item in turn. */
#define FOR_EACH(item, array)                   \
	for (__auto_type item = (array)->items; \
	     (array)->count > 0 && item < (array)->items + (array)->count; item++)

/* qsort() may not be given NULL, which an empty array has for its items. */
#define ARRAY_SORT(array, compare)                                                         \
	((array)->count > 1                                                                \
		 ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare) \
		 : (void)0)

void *array_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size)
	__attribute__((returns_nonnull));

/* After a second's sleep all is out of the caches. Asked for together, the misses overlap. */
static inline void prefetch(const void *start, size_t size)
{
	enum {
		CACHE_LINE = 64
	};

	for (size_t offset = 0; start && offset < size; offset += CACHE_LINE)
		__builtin_prefetch((const char *)start + offset, 1);
	/* gcc takes a function that only prefetches for pure, and drops its calls. */
	__asm__ volatile("");
}
