/*
 * Listeners and their connections, for both protocols. A connection has at most one reply waiting
 * and gets one request served for each turn of the loop, and callers without privilege queue for
 * a share of each turn, so no client can hold up or outgrow the others. Nothing here runs on a
 * timer: an idle connection gives way only when room is needed.
 */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>
#include <sys/uio.h>

#include "base/text.h"
#include "daemon/serve/tls.h"

enum {
	CONNECTION_LIMIT = 256,
	WAITING_LIMIT = 64 << 20
};

/* Who gives way to whom. */
enum rank {
	RANK_ANYONE,
	RANK_PRIVILEGED,
	RANK_LEASE,
};

struct connection {
	TAILQ_ENTRY(connection) link;
	TAILQ_ENTRY(connection) queue_link;
	struct listener *listener;
	int fd;
	struct tls_stream *tls; /* or NULL */
	struct event *readable;
	struct event *writable;
	struct event *turn;
	struct text input;
	struct text output;
	size_t output_sent;
	size_t held; /* bytes kept on its behalf, besides the output */
	enum rank rank;
	uid_t user;
	bool answering; /* its last request is not fully answered, so the next must wait */
	bool due;	/* the next part of that answer is */
	bool queued;	/* for the next share */
	bool reading;
	bool at_end;	  /* the peer will send no more */
	bool finishing;	  /* it closes once its output is sent */
	size_t discarded; /* input that came after that */
	bool dropped;
};

struct protocol {
	size_t size;	    /* of the protocol's own structure, which starts with the connection */
	size_t input_limit; /* no more is read while the input is longer */
	/* Optional. Sets the rank and user of a new connection. */
	void (*greet)(struct connection *connection);
	/* Serves the first request in the input. Returns its length, or 0 if it is not whole yet.
	 */
	size_t (*serve)(struct connection *connection);
	/* Goes on with an answer, after connection_proceed(). */
	void (*proceed)(struct connection *connection);
	/* Optional. The connection is about to be freed. */
	void (*part)(struct connection *connection);
	const char *busy_reply; /* for a client that there is no room for */
	size_t busy_reply_size;
};

struct listener {
	struct event_base *loop;
	const struct protocol *protocol;
	void *context;
	struct tls_context *tls; /* or NULL; for connections from now on */
	struct event *acceptable;
	struct event *rested;
	TAILQ_HEAD(, connection) connections; /* the longest idle first */
	size_t count;
	uint64_t spent; /* of the present share */
	struct event *next_share;
	TAILQ_HEAD(, connection) queue;
	LIST_ENTRY(listener) link;
};

struct listener *listener_new(struct event_base *loop, const struct protocol *protocol,
			      void *context);
/* Takes over a listening socket, or none (-1), in place of the one it had. Connections stay. */
void listener_set_socket(struct listener *listener, int fd);
void listener_free(struct listener *listener);
/* Over all listeners. */
size_t connections_open(void);

void connection_send(struct connection *connection, const struct iovec *parts, size_t count);
/* Closes once everything is sent. */
void connection_finish(struct connection *connection);
/* Closes now. The structure stays valid until the loop's next turn. */
void connection_drop(struct connection *connection);
/* Has the protocol go on with its answer, now or when its turn comes. */
void connection_proceed(struct connection *connection);

/* Sets how much memory counts against WAITING_LIMIT besides its output. */
void connection_hold(struct connection *connection, size_t bytes);
/* Drops the connection but leaves its socket open, and returns that. */
int connection_take_socket(struct connection *connection);

/* Between connection.c and listener.c. */
struct connection *connection_new(struct listener *listener, int fd);
void connection_free(struct connection *connection);
void connections_take_next_share(int fd, short what, void *context);
/* The bytes that count against WAITING_LIMIT. */
size_t connections_waiting(void);
/* Past that limit, those who have been slowest to read give way, and the privileged last. */
void listeners_shed_load(const struct connection *asking);
