#include "client/sampling/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "client/command.h"
#include "client/sampling/stream.h"

static void do_nothing(UNUSED int number)
{
}

static int cannot(const char *verb, const struct output *output, int cause, struct error *error)
{
	error_set(error, "cannot %s %s: %s", verb,
		  output_is_standard(output) ? "standard output" : output->path, strerror(cause));
	return cause == EINVAL ? -EIO : -cause;
}

/* Writing to these replaces nothing. */
static bool is_pipe_or_device(const struct stat *status)
{
	return S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode);
}

static int open_path(struct output *output, struct error *error)
{
	struct stat status;

	if (stat(output->path, &status) == 0 && is_pipe_or_device(&status)) {
		AUTO_CLOSE int fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

		if (fd < 0)
			return cannot("open", output, errno, error);
		if (fstat(fd, &status) == 0 && is_pipe_or_device(&status)) {
			output->fd = take_descriptor(&fd);
			return 0;
		}
	}
	/* A new file has neither the old one's mode nor its links. */
	if (output->force && unlink(output->path) < 0 && errno != ENOENT)
		return cannot("replace", output, errno, error);
	output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	output->created = output->fd >= 0;
	if (output->created)
		return 0;
	if (errno != EEXIST)
		return cannot("create", output, errno, error);
	error_set(error, "%s exists; name another file with -o, or replace it with --force",
		  output->path);
	return -EEXIST;
}

int output_open(struct output *output, struct error *error)
{
	/* These become errors of write(). A command would inherit them if they were ignored. */
	signal(SIGXFSZ, do_nothing);
	signal(SIGPIPE, do_nothing);
	if (!output_is_standard(output))
		return open_path(output, error);
	output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return output->fd < 0 ? cannot("write", output, errno, error) : 0;
}

/* `bytes` is what got through of the last write. */
static int cut_to_whole_records(struct output *output, const char *bytes, size_t length, int cause,
				struct error *error)
{
	size_t whole = output->length == 0 ? sizeof(struct perf_preamble) : 0;
	off_t end = lseek(output->fd, 0, SEEK_CUR);
	int r = cannot("write", output, cause, error);

	whole = length < whole ? 0 : whole + stream_whole_length(bytes + whole, length - whole);
	output->length += whole;
	if (end > 0 && ftruncate(output->fd, end - (off_t)(length - whole)) == 0 &&
	    output->length > 0)
		error_set(error, "%s; its first %" PRIu64 " bytes are a valid recording",
			  error->text, output->length);
	return r;
}

int output_write(struct output *output, const char *bytes, size_t length, struct error *error)
{
	int signals = 0;

	for (size_t done = 0; done < length;) {
		ssize_t written = write(output->fd, bytes + done, length - done);

		if (written < 0 && errno != EINTR)
			return cut_to_whole_records(output, bytes, done, errno, error);
		done += (size_t)MAX(written, 0);
		/* A second Ctrl-C gives up on a reader that has stalled. */
		if (done < length && command_signal && !output->created && ++signals > 1)
			return cannot("write", output, EINTR, error);
	}
	output->length += length;
	return 0;
}

int output_close(struct output *output, bool keep, struct error *error)
{
	if (output->created && !keep)
		unlink(output->path);
	if (output->fd >= 0 && close(take_descriptor(&output->fd)) < 0)
		return cannot("write", output, errno, error);
	return 0;
}
