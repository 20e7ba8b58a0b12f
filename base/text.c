#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "base/utf8.h"

void text_free(struct text *text)
{
	free(text->data);
	*text = (struct text){ 0 };
}

void text_grow(struct text *text, size_t extra)
{
	text->room = MAX(text->room * 2, text->length + extra + 64);
	text->data = xrealloc(text->data, text->room);
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
	for (size_t needed = 0;;) {
		char *end = text_reserve(text, needed);
		size_t room = text->room - text->length;
		va_list copy;

		va_copy(copy, arguments);
		needed = (size_t)vsnprintf(end, room, format, copy);
		va_end(copy);
		if (needed < room) {
			text->length += needed;
			return;
		}
	}
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	text_vprintf(text, format, arguments);
	va_end(arguments);
}

void text_add_fixed(struct text *text, uint128 value, unsigned decimals)
{
	char digits[48], *end = digits + sizeof(digits), *first = end;

	/* 128-bit division is a library call, so it serves only the digits that need it. */
	for (; value > UINT64_MAX; value /= 10)
		*--first = (char)('0' + value % 10);
	for (uint64_t rest = (uint64_t)value; rest || end - first <= decimals; rest /= 10)
		*--first = (char)('0' + rest % 10);

	char *point = end - decimals;

	while (end > point && end[-1] == '0')
		end--;
	text_append(text, first, (size_t)(point - first));
	if (end > point) {
		text_add_char(text, '.');
		text_append(text, point, (size_t)(end - point));
	}
}

void text_add_integer(struct text *text, uint128 value)
{
	text_add_fixed(text, value, 0);
}

void text_add_real(struct text *text, double value)
{
	double size = fabs(value);
	unsigned decimals = 0;

	if (size == 0) {
		text_add_char(text, '0');
		return;
	}
	if (size < 1e-9 || size >= 1e19) {
		text_printf(text, "%.17g", value);
		return;
	}
	while (size < 1e8) {
		size *= 10;
		decimals++;
	}
	if (value < 0)
		text_add_char(text, '-');
	text_add_fixed(text, (uint64_t)rint(size), decimals);
}

void text_add_printable(struct text *text, const char *bytes, size_t length)
{
	char *end = text_reserve(text, length * UTF8_ESCAPE_GROWTH);

	text->length += utf8_escape(end, bytes, length);
}

void text_drop_front(struct text *text, size_t length)
{
	text->length -= length;
	if (text->length > 0)
		memmove(text->data, text->data + length, text->length);
}

char *string_trim(char *string)
{
	static const char blanks[] = " \t\r\n\f\v";

	string += strspn(string, blanks);
	for (char *end = strchr(string, '\0'); end > string && strchr(blanks, end[-1]);)
		*--end = '\0';
	return string;
}

bool string_to_whole(const char *string, uint64_t limit, uint64_t *ret)
{
	errno = 0;
	*ret = strtoull(string, NULL, 10);
	return *string && !string[strspn(string, "0123456789")] && errno == 0 && *ret <= limit;
}

int text_read(struct text *text, int fd, size_t limit)
{
	size_t start = text->length;

	while (text->length - start <= limit) {
		char *end = text_reserve(text, 4096);
		ssize_t got = read(fd, end, text->room - text->length - 1);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -errno;
		text->length += (size_t)MAX(got, 0);
	}
	return -EFBIG;
}

int text_read_file(struct text *text, int directory_fd, const char *path, size_t limit)
{
	AUTO_CLOSE int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : text_read(text, fd, limit);
}
