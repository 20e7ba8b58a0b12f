/* Has the daemon sample, and follows its stream until the time, the command or a signal ends it. */
#pragma once

#include "client/command.h"
#include "client/sampling/existing.h"
#include "client/sampling/output.h"
#include "client/sampling/request.h"
#include "client/sampling/stream.h"

struct live {
	const struct request *request;
	struct stream *stream;
	enum existing existing;
	struct output *output; /* opened once the daemon has agreed; or NULL */
	int command_output;

	struct command command;
	int command_failure; /* the exit status if it could not be run */
};

int live_run(struct live *live, struct error *error);
/* Waits for a command that outlasts the sampling. Returns its exit status, or 0 without one. */
int live_command_status(struct live *live);
