/* The Varlink connection to the daemon. Calls block. */
#pragma once

#include "base/duration.h"
#include "base/json.h"

/* Starts as CONNECTION_CLOSED. */
struct connection {
	int fd;
	uint64_t patience; /* how long the daemon may be silent; 0 is for ever */
	struct text input;
	size_t consumed;
};

#define CONNECTION_CLOSED ((struct connection){ .fd = -1 })
#define AUTO_CONNECTION CLEANUP(connection_close)

/* The text of a reply's parameters, as it came. Valid until the connection is used again. */
struct reply {
	const char *text;
	size_t length;
	bool continues;
};

enum call_kind {
	CALL_ONCE,
	CALL_MORE,
	CALL_UPGRADE,
};

/* Set by --socket. */
extern const char *connection_option;
const char *connection_path(void);

/*
 * All return 0 or, with `error` set: -ECONNREFUSED if no daemon listens, -ECONNRESET if it went
 * away, -EINVAL if it refused the request as not valid, -EPERM if it denied it, or another -errno.
 *
 * `method` is a name in io.pmcmon, or a full one. `members` is the inside of the parameters object,
 * as json_string() and its like write it into an empty text, or NULL.
 */
int connection_open(struct connection *connection, struct error *error);
int connection_send(struct connection *connection, const char *method, const struct text *members,
		    enum call_kind kind, struct error *error);
int connection_receive(struct connection *connection, struct reply *ret, struct error *error);
/* Opens the connection if it is closed, sends and receives. */
int connection_call(struct connection *connection, const char *method, const struct text *members,
		    struct reply *ret, struct error *error);
void connection_close(struct connection *connection);

/* What was read past the last reply. After an upgrade, these bytes come before those of `fd`. */
const char *connection_surplus(const struct connection *connection, size_t *ret_length);

/* Whether a whole reply has been read already, of which poll() would not tell. */
bool connection_has_reply(const struct connection *connection);

/* Returns 0, or -EBADMSG. */
int reply_parse(const struct reply *reply, cJSON **ret, struct error *error);
/* Writes it to standard output as one line. */
void reply_print(const struct reply *reply);
