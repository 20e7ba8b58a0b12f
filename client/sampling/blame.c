#include <fcntl.h>
#include <strings.h>

#include "base/suggest.h"
#include "client/format.h"
#include "client/sampling/live.h"
#include "client/sampling/report.h"
#include "client/verbs.h"

#define DEFAULT_DURATION (5 * SECOND)

enum {
	DEFAULT_ROWS = 20,
	READ_SIZE = 128 << 10,
};

struct blame {
	struct request request;
	const char *input;
	enum per per;
	uint64_t rows;
	bool json;
};

static int flag_per(const char *argument, void *destination, struct error *error)
{
	struct suggestion near = { .wanted = argument };

	for (enum per per = 0; per < PER_COUNT; per++) {
		if (strcasecmp(argument, per_names[per]) == 0) {
			*(enum per *)destination = per;
			return 0;
		}
		suggestion_offer(&near, per_names[per]);
	}
	return fail(error, "cannot rank per '%.64s'%s", argument,
		    near.count ? suggestion_phrase(&near)
			       : "; use process, thread, command, binary, cgroup, cpu or package");
}

/* `result` is how the stream ended. What came before a fault is still ranked. */
static int conclude(const struct blame *blame, struct tally *tally, const struct stream *stream,
		    int result, const struct error *cause)
{
	struct error error;

	if (result < 0 && stream->samples == 0)
		return exit_status(result, cause);

	const ranking_array *rankings = tally_rank(tally, &error);

	if (!rankings)
		log_error("%s", error.text);
	else if (blame->json)
		report_print_json(rankings, blame->per, blame->rows ?: UINT64_MAX, stream);
	else
		report_print_tables(rankings, blame->per, blame->rows ?: DEFAULT_ROWS);
	report_gaps(stream);
	return exit_status(result, cause) ?: rankings ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int read_stream(struct stream *stream, const char *path, struct error *error)
{
	AUTO_CLOSE int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NOCTTY);
	AUTO_TEXT struct text bytes = { 0 };

	if (fd < 0)
		return fail(error, "%s", strerror(errno));
	for (ssize_t got; (got = read(fd, text_reserve(&bytes, READ_SIZE), READ_SIZE)) != 0;) {
		if (got < 0)
			return fail(error, "%s", strerror(errno));
		bytes.length += (size_t)got;

		ssize_t used = stream_feed(stream, bytes.data, bytes.length, error);

		if (used < 0)
			return -EINVAL;
		text_drop_front(&bytes, (size_t)used);
	}
	return stream_end(stream, bytes.length, error);
}

static int blame_file(const struct blame *blame)
{
	const struct request *request = &blame->request;
	struct error error;

	if (request->command || request->duration || request->period || request->frequency)
		return exit_status(fail(&error, "-i takes no command, --for, -F or -c"), &error);
	if (request->events.count > 1)
		return exit_status(fail(&error, "-i takes one -e, or none for all events"), &error);

	const struct tally_options options = {
		.per = blame->per,
		.event = request->events.count > 0 ? request->events.items[0] : NULL,
		.cpus = request->has_cpus ? &request->cpus : NULL,
		.package = request->has_package ? &request->package : NULL,
	};
	AUTO_STREAM struct stream stream = { 0 };
	AUTO_TALLY struct tally *tally = tally_new(&stream, &options);

	if (read_stream(&stream, blame->input, &error) == 0)
		return conclude(blame, tally, &stream, 0, &error);
	error_set(&error, "%s: %s", streq(blame->input, "-") ? "standard input" : blame->input,
		  error.text);
	return conclude(blame, tally, &stream, -EBADMSG, &error);
}

static int blame_live(struct blame *blame)
{
	static const enum existing needs[PER_COUNT] = {
		[PER_PROCESS] = EXISTING_NAMES,	 [PER_THREAD] = EXISTING_NAMES,
		[PER_COMMAND] = EXISTING_NAMES,	 [PER_BINARY] = EXISTING_NAMES | EXISTING_MAPPINGS,
		[PER_CGROUP] = EXISTING_CGROUPS,
	};
	AUTO_STREAM struct stream stream = { 0 };
	AUTO_TALLY struct tally *tally =
		tally_new(&stream, &(struct tally_options){ .per = blame->per });
	struct live live = {
		.request = &blame->request,
		.stream = &stream,
		.existing = needs[blame->per],
		.command_output = blame->json ? STDERR_FILENO : STDOUT_FILENO,
	};
	struct error error;

	if (!blame->request.command && !blame->request.duration)
		blame->request.duration = DEFAULT_DURATION;
	if (!blame->request.command && isatty(STDERR_FILENO))
		log_info("sampling for %s; Ctrl-C ends it sooner",
			 format_span(duration_seconds(blame->request.duration)).text);

	int r = live_run(&live, &error);
	int status = live.command_failure ?: conclude(blame, tally, &stream, r, &error);
	int command_status = live_command_status(&live);

	return status ?: command_status;
}

int verb_blame(int argc, char **argv)
{
	struct blame blame = { 0 };
	const struct flag flags[] = {
		REQUEST_FLAGS(&blame.request),
		{ 0, "per", "WHAT", flag_per, &blame.per, "one of the above; by default process" },
		{ 'i', "input", "FILE", flag_string, &blame.input,
		  "read a recording; - is standard input" },
		{ 'n', "rows", "COUNT", flag_count, &blame.rows,
		  "the most rows; by default 20, or all as JSON" },
		{ 0, "json", NULL, flag_set, &blame.json, "print JSON" },
		{ 0 },
	};
	const struct usage usage = {
		.operands = "[-- COMMAND]",
		.most = OPERANDS_COMMAND,
		.description = "Ranks who causes an event, per process, thread, command, binary, "
			       "cgroup, cpu or\n"
			       "package. It samples the whole machine for 5 s or while the command "
			       "runs, or\nreads a recording.",
		.flags = flags,
	};
	char **command = options_parse(argc, argv, &usage);

	blame.request.command = *command ? command : NULL;

	int status = blame.input ? blame_file(&blame) : blame_live(&blame);

	request_free(&blame.request);
	return status;
}
