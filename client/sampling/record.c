#include "client/format.h"
#include "client/sampling/live.h"
#include "client/sampling/report.h"
#include "client/verbs.h"

static int record(const struct request *request, struct output *output)
{
	AUTO_STREAM struct stream stream = { 0 };
	struct live live = {
		.request = request,
		.stream = &stream,
		.existing = EXISTING_ALL,
		.output = output,
		.command_output = output_is_standard(output) ? STDERR_FILENO : STDOUT_FILENO,
	};
	struct error error, closing;

	if (output_is_standard(output) && isatty(STDOUT_FILENO))
		return exit_status(
			fail(&error, "a recording is binary; send it to a file or a pipe"), &error);
	if (!request->command && !request->duration && isatty(STDERR_FILENO))
		log_info("Ctrl-C ends the recording");

	int r = live_run(&live, &error);
	bool keep = output->length > 0 && !live.command_failure;

	if (output_close(output, keep, &closing) < 0 && r == 0) {
		r = -EIO;
		error = closing;
	}
	if (r == 0 && keep && output->created)
		log_info("wrote %s to %s (%s)",
			 format_plural((double)stream.samples, "sample").text, output->path,
			 format_amount((double)output->length, "bytes").text);
	report_gaps(&stream);

	int status = r == -EPIPE ? EXIT_SUCCESS : exit_status(r, &error);
	int command_status = live_command_status(&live);

	return status ?: command_status;
}

int verb_record(int argc, char **argv)
{
	AUTO_REQUEST struct request request = { 0 };
	struct output output = { .path = "perf.data", .fd = -1 };
	const struct flag flags[] = {
		REQUEST_FLAGS(&request),
		{ 'g', "call-chains", NULL, flag_set, &request.call_chains,
		  "add call chains, by frame pointers" },
		{ 'I', "intr-regs", NULL, flag_set, &request.registers,
		  "add the registers at the interrupt" },
		{ 'o', "output", "FILE", flag_string, &output.path,
		  "by default perf.data; - is standard output" },
		{ 0, "force", NULL, flag_set, &output.force, "replace FILE if it exists" },
		{ 0 },
	};
	const struct usage usage = {
		.operands = "[-- COMMAND]",
		.most = OPERANDS_COMMAND,
		.description =
			"Samples the whole machine for `perf report` and `perf script`, until "
			"the time is\nup, the command ends or you press Ctrl-C.",
		.flags = flags,
	};
	char **command = options_parse(argc, argv, &usage);

	request.command = *command ? command : NULL;
	return record(&request, &output);
}
