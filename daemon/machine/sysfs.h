/* Reads the small files of sysfs. Paths are printf formats, relative to one directory. */
#pragma once

#include "base/cpuset.h"

struct sysfs {
	int fd;
	struct text buffer;
};

#define AUTO_SYSFS CLEANUP(sysfs_close)

/* If the directory cannot be opened, `fd` is negative, errno says why, and no file is found. */
struct sysfs sysfs_open(const char *root, const char *directory);
void sysfs_close(struct sysfs *sysfs);

/* The text without blanks around it, valid until the next read. NULL if it cannot be read. */
const char *sysfs_read(struct sysfs *sysfs, const char *path, ...) PRINTF(2, 3);
/* A decimal or 0x number, or `otherwise`. */
long sysfs_read_number(struct sysfs *sysfs, long otherwise, const char *path, ...) PRINTF(3, 4);
/* Appends a directory's names, with numbers in numeric order. */
void sysfs_list(const struct sysfs *sysfs, struct arena *arena, string_array *names,
		const char *path, ...) PRINTF(4, 5);

/* Sorts names as sysfs_list() does. */
void sort_names(string_array *names);
