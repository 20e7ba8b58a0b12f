#include "daemon/serve/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/duration.h"

enum {
	READ_SIZE = 2048,
	ACCEPTS_PER_TURN = 16,
	SPARE_DESCRIPTORS = 16,
	/* Closing with input unread would reset the connection and lose the reply, so some is read.
	 */
	DISCARD_LIMIT = 4 << 20,
};

#define ACCEPT_REST (50 * MILLISECOND)

static LIST_HEAD(, listener) listeners;
static size_t waiting; /* bytes of output and held memory, over all connections */

static void next_turn(struct connection *connection)
{
	/* A timer, unlike event_active(), lets the loop look at the other sockets first. */
	event_add(connection->turn, &(struct timeval){ 0 });
}

static void set_reading(struct connection *connection, bool reading)
{
	if (connection->reading != reading)
		reading ? event_add(connection->readable, NULL) : event_del(connection->readable);
	connection->reading = reading;
}

static void note_activity(struct connection *connection)
{
	if (connection->dropped)
		return;
	TAILQ_REMOVE(&connection->listener->connections, connection, link);
	TAILQ_INSERT_TAIL(&connection->listener->connections, connection, link);
}

static void discard_output(struct connection *connection)
{
	waiting -= connection->output.length;
	connection->output_sent = 0;
	text_free(&connection->output);
	event_del(connection->writable);
}

int connection_take_socket(struct connection *connection)
{
	if (!connection->dropped) {
		connection->dropped = true;
		connection->listener->count--;
		waiting -= connection->held;
		connection->held = 0;
		discard_output(connection);
		set_reading(connection, false);
		next_turn(connection);
	}
	return take_descriptor(&connection->fd);
}

void connection_drop(struct connection *connection)
{
	AUTO_CLOSE int fd = connection_take_socket(connection);
}

static void connection_free(struct connection *connection)
{
	connection_drop(connection);
	if (connection->listener->protocol->part)
		connection->listener->protocol->part(connection);
	TAILQ_REMOVE(&connection->listener->connections, connection, link);
	tls_stream_free(connection->tls);
	event_free(connection->readable);
	event_free(connection->writable);
	event_free(connection->turn);
	text_free(&connection->input);
	free(connection);
}

/* Past the limit, those who have been slowest to read give way, and the privileged last. */
static void shed_load(const struct connection *asking)
{
	struct listener *listener;
	struct connection *connection;

	for (enum rank rank = RANK_ANYONE; rank <= asking->rank && waiting > WAITING_LIMIT; rank++)
		LIST_FOREACH (listener, &listeners, link)
			TAILQ_FOREACH (connection, &listener->connections, link)
				if (waiting > WAITING_LIMIT && connection != asking &&
				    connection->rank == rank && rank != RANK_LEASE &&
				    connection->output.length + connection->held > 0)
					connection_drop(connection);
}

static void account(struct connection *connection, size_t before, size_t after)
{
	waiting += after - before;
	shed_load(connection);
	if (waiting > WAITING_LIMIT && after > before && connection->rank != RANK_LEASE)
		connection_drop(connection);
}

void connection_hold(struct connection *connection, size_t bytes)
{
	size_t before = connection->held;

	if (connection->dropped)
		return;
	connection->held = bytes;
	account(connection, before, bytes);
}

/* Returns the bytes taken, which may be none. A broken connection is dropped. */
static size_t transmit(struct connection *connection, const struct iovec *parts, size_t count)
{
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = count };
	ssize_t sent = connection->tls ? tls_write(connection->tls, parts->iov_base, parts->iov_len)
				       : sendmsg(connection->fd, &message, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN)
		connection_drop(connection);
	return (size_t)MAX(sent, 0);
}

void connection_send(struct connection *connection, const struct iovec *parts, size_t count)
{
	size_t before = connection->output.length, sent = 0;

	note_activity(connection);
	if (!connection->dropped && before == 0 && !connection->tls)
		sent = transmit(connection, parts, count);
	if (connection->dropped)
		return;
	for (const struct iovec *part = parts; part < parts + count; part++) {
		size_t skipped = MIN(sent, part->iov_len);

		sent -= skipped;
		if (skipped < part->iov_len)
			text_append(&connection->output, (char *)part->iov_base + skipped,
				    part->iov_len - skipped);
	}
	if (connection->output.length > before) {
		event_add(connection->writable, NULL);
		account(connection, before, connection->output.length);
	}
}

static void end_output(struct connection *connection)
{
	if (connection->dropped || connection->output.length > 0)
		return;
	if (connection->tls)
		tls_end(connection->tls);
	shutdown(connection->fd, SHUT_WR);
}

void connection_finish(struct connection *connection)
{
	connection->finishing = true;
	end_output(connection);
}

void connection_resume(struct connection *connection)
{
	if (connection->answering)
		next_turn(connection);
	connection->answering = false;
}

/* A peer that only closed its own direction still wants the answer. */
static bool peer_is_gone(const struct connection *connection)
{
	struct pollfd state = { connection->fd, 0, 0 };

	return poll(&state, 1, 0) != 0;
}

static void take_turn(struct connection *connection)
{
	const struct protocol *protocol = connection->listener->protocol;
	struct text *input = &connection->input;
	size_t served = 0;

	if (!connection->finishing && !connection->answering && connection->output.length == 0 &&
	    input->length > 0)
		served = protocol->serve(connection);
	if (connection->finishing) {
		connection->discarded += input->length;
		served = input->length;
	}
	text_drop_front(input, served);
	if (input->length == 0 && input->room > 2 * READ_SIZE)
		text_free(input);
	if (connection->dropped)
		return;

	bool has_more = served > 0 && input->length > 0;
	bool is_done = !has_more && connection->output.length == 0 && !connection->answering;

	if (connection->discarded > DISCARD_LIMIT ||
	    (connection->at_end &&
	     (is_done || (connection->answering && peer_is_gone(connection))))) {
		connection_drop(connection);
		return;
	}
	set_reading(connection, !connection->at_end && input->length <= protocol->input_limit);
	if (has_more)
		next_turn(connection);
}

static void on_turn(UNUSED int fd, UNUSED short what, void *context)
{
	struct connection *connection = context;

	connection->dropped ? connection_free(connection) : take_turn(connection);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
	struct connection *connection = context;
	/* A whole TLS record, so that none of it is left where the loop cannot see it. */
	char *end = text_reserve(&connection->input, connection->tls ? TLS_RECORD_SIZE : READ_SIZE);
	size_t room = connection->input.room - connection->input.length - 1;
	ssize_t got =
		connection->tls ? tls_read(connection->tls, end, room) : recv(fd, end, room, 0);

	if (got < 0 && errno == EAGAIN)
		return;
	connection->at_end = got <= 0;
	connection->input.length += (size_t)MAX(got, 0);
	take_turn(connection);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *context)
{
	struct connection *connection = context;
	struct iovec rest = { connection->output.data + connection->output_sent,
			      connection->output.length - connection->output_sent };
	size_t sent = transmit(connection, &rest, 1);

	connection->output_sent += sent;
	if (sent < rest.iov_len)
		return;
	discard_output(connection);
	note_activity(connection);
	if (connection->finishing)
		end_output(connection);
	take_turn(connection);
}

/* The longest idle of the lowest rank; first from a user who holds more than half. */
static struct connection *choose_victim(struct listener *listener, enum rank highest, uid_t user)
{
	struct connection *connection, *victim = NULL, *own = NULL;
	size_t own_count = 0;

	TAILQ_FOREACH (connection, &listener->connections, link) {
		if (connection->dropped || connection->rank > highest ||
		    connection->rank == RANK_LEASE)
			continue;
		if (!victim || connection->rank < victim->rank)
			victim = connection;
		if (connection->user == user && own_count++ == 0)
			own = connection;
	}
	return own && own_count > listener->count / 2 && own->rank == victim->rank ? own : victim;
}

static void admit(struct listener *listener, int fd)
{
	const struct protocol *protocol = listener->protocol;
	struct connection *connection = xcalloc(1, protocol->size);

	connection->listener = listener;
	connection->fd = fd;
	connection->readable =
		event_new(listener->loop, fd, EV_READ | EV_PERSIST, on_readable, connection);
	connection->writable =
		event_new(listener->loop, fd, EV_WRITE | EV_PERSIST, on_writable, connection);
	connection->turn = evtimer_new(listener->loop, on_turn, connection);
	if (listener->tls)
		connection->tls = tls_stream_new(listener->tls, fd);
	if (protocol->greet)
		protocol->greet(connection);

	struct connection *victim =
		listener->count < CONNECTION_LIMIT
			? NULL
			: choose_victim(listener, connection->rank, connection->user);

	if (victim)
		connection_drop(victim);
	TAILQ_INSERT_TAIL(&listener->connections, connection, link);
	listener->count++;
	set_reading(connection, true);
	if (listener->count > CONNECTION_LIMIT && connection->rank == RANK_ANYONE && !victim) {
		send(fd, protocol->busy_reply, protocol->busy_reply_size, MSG_NOSIGNAL);
		connection_drop(connection);
	}
}

/* Out of descriptors: the newcomer may be root, and cannot be told apart until it is accepted. */
static bool free_a_descriptor(void)
{
	struct listener *listener, *fullest = NULL;
	struct connection *victim = NULL;

	for (enum rank rank = RANK_ANYONE; rank < RANK_LEASE && !victim; rank++)
		LIST_FOREACH (listener, &listeners, link) {
			struct connection *found = choose_victim(listener, rank, (uid_t)-1);

			if (found && (!fullest || listener->count > fullest->count)) {
				fullest = listener;
				victim = found;
			}
		}
	if (victim)
		connection_drop(victim);
	return victim;
}

/* The last few descriptors are for planning again. A new one is always the lowest that is free. */
static int keep_clear_of_limit(int fd)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
	    (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur || !free_a_descriptor())
		return fd;

	AUTO_CLOSE int high = fd;

	return fcntl(high, F_DUPFD_CLOEXEC, 0);
}

static void on_acceptable(int fd, UNUSED short what, void *context)
{
	struct listener *listener = context;

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		int accepted = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (accepted >= 0 && (accepted = keep_clear_of_limit(accepted)) >= 0) {
			admit(listener, accepted);
			continue;
		}
		/* With no descriptor free, accept() fails even if nobody is waiting. */
		if (errno == EAGAIN || errno == ECONNABORTED || i > 0 ||
		    (errno == EMFILE && free_a_descriptor()))
			return;

		struct timeval rest = duration_timeval(ACCEPT_REST);

		event_del(listener->acceptable);
		event_add(listener->rested, &rest);
		return;
	}
}

static void on_rested(UNUSED int fd, UNUSED short what, void *context)
{
	struct listener *listener = context;

	if (listener->acceptable)
		event_add(listener->acceptable, NULL);
}

struct listener *listener_new(struct event_base *loop, const struct protocol *protocol,
			      void *context)
{
	struct listener *listener = xcalloc(1, sizeof(*listener));

	listener->loop = loop;
	listener->protocol = protocol;
	listener->context = context;
	listener->rested = evtimer_new(loop, on_rested, listener);
	TAILQ_INIT(&listener->connections);
	LIST_INSERT_HEAD(&listeners, listener, link);
	return listener;
}

void listener_set_socket(struct listener *listener, int fd)
{
	if (listener->acceptable) {
		AUTO_CLOSE int old = event_get_fd(listener->acceptable);

		event_free(TAKE(listener->acceptable));
	}
	if (fd < 0)
		return;
	evutil_make_socket_nonblocking(fd);
	listener->acceptable =
		event_new(listener->loop, fd, EV_READ | EV_PERSIST, on_acceptable, listener);
	event_add(listener->acceptable, NULL);
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	for (struct connection *connection = TAILQ_FIRST(&listener->connections), *next; connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, link);
		connection_free(connection);
	}
	listener_set_socket(listener, -1);
	event_free(listener->rested);
	LIST_REMOVE(listener, link);
	free(listener);
}

size_t connections_open(void)
{
	const struct listener *listener;
	size_t count = 0;

	LIST_FOREACH (listener, &listeners, link)
		count += listener->count;
	return count;
}
