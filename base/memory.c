#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

enum {
	ARENA_BLOCK_SIZE = 8192
};

struct arena_block {
	struct arena_block *previous;
	max_align_t data[];
};

void exit_out_of_memory(void)
{
	log_error("out of memory");
	_exit(EXIT_FAILURE);
}

static void *or_exit(void *pointer)
{
	if (!pointer)
		exit_out_of_memory();
	return pointer;
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *pointer, size_t size)
{
	return or_exit(realloc(pointer, size ?: 1));
}

char *xstrdup(const char *string)
{
	return memcpy(xmalloc(strlen(string) + 1), string, strlen(string) + 1);
}

char *xstrdup_or_null(const char *string)
{
	return string ? xstrdup(string) : NULL;
}

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = xcalloc(1, sizeof(*block) + size);

	block->previous = arena->blocks;
	arena->blocks = block;
	return (char *)block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = roundup(size ?: 1, _Alignof(max_align_t));
#ifdef __SANITIZE_ADDRESS__
	/* A block each, so that an overrun is caught. */
	return add_block(arena, size);
#endif
	if (size > ARENA_BLOCK_SIZE / 4)
		return add_block(arena, size);
	if (size > arena->left) {
		arena->next = add_block(arena, ARENA_BLOCK_SIZE);
		arena->left = ARENA_BLOCK_SIZE;
	}
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
	return arena_copy(arena, string, strlen(string) + 1);
}

char *arena_strdup_or_null(struct arena *arena, const char *string)
{
	return string ? arena_strdup(arena, string) : NULL;
}

char *arena_strndup(struct arena *arena, const char *string, size_t length)
{
	return memcpy(arena_alloc(arena, length + 1), string, strnlen(string, length));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);

	char *string = arena_alloc(arena, size);

	va_start(arguments, format);
	vsnprintf(string, size, format, arguments);
	va_end(arguments);
	return string;
}

void arena_free(struct arena *arena)
{
	/* The arena may lie in one of its own blocks. */
	struct arena_block *block = arena->blocks;

	*arena = (struct arena){ 0 };
	while (block) {
		struct arena_block *previous = block->previous;

		free(block);
		block = previous;
	}
}

void *array_grow(struct arena *arena, void *items, size_t *capacity, size_t item_size)
{
	size_t size = *capacity * item_size;

	*capacity = *capacity * 2 ?: 1;
	if (!arena)
		return xrealloc(items, *capacity * item_size);
	if (size == 0)
		return arena_alloc(arena, item_size);
	return memcpy(arena_alloc(arena, *capacity * item_size), items, size);
}

bool strings_contain(const string_array *strings, const char *string)
{
	FOR_EACH(item, strings)
		if (streq(*item, string))
			return true;
	return false;
}
