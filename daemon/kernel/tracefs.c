#include "daemon/kernel/tracefs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

int tracefs_read(const char *root, const char *path, struct text *out)
{
	AUTO_TEXT struct text full = { 0 };

	text_printf(&full, "%s/%s", root, path);
	return text_read_file(out, AT_FDCWD, text_string(&full), 1 << 20);
}

int tracefs_list(const char *root, const char *path, struct text *out)
{
	AUTO_TEXT struct text full = { 0 };

	text_printf(&full, "%s/%s", root, path);

	DIR *directory = opendir(text_string(&full));

	if (!directory)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			text_append(out, entry->d_name, strlen(entry->d_name) + 1);
	closedir(directory);
	return 0;
}
