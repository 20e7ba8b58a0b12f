/* Where a recording goes. A file is private, new unless forced, and ends with a whole record. */
#pragma once

#include "base/log.h"

/* Starts with a path, which is "-" for standard output, and an `fd` of -1. */
struct output {
	const char *path;
	bool force;
	int fd;
	bool created;
	uint64_t length;
};

/* All return 0 or -errno. */
int output_open(struct output *output, struct error *error);
/* Takes whole records, after the preamble in the first call. -EPIPE means that the reader left. */
int output_write(struct output *output, const char *bytes, size_t length, struct error *error);
/* Unless `keep`, it removes a file that it made. */
int output_close(struct output *output, bool keep, struct error *error);

static inline bool output_is_standard(const struct output *output)
{
	return streq(output->path, "-");
}
