/* Accepting connections, and choosing who gives way. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/duration.h"
#include "daemon/serve/connection.h"

enum {
	ACCEPTS_PER_TURN = 16,
	SPARE_DESCRIPTORS = 16
};

#define ACCEPT_REST (50 * MILLISECOND)

static LIST_HEAD(, listener) listeners;

void listeners_shed_load(const struct connection *asking)
{
	struct listener *listener;
	struct connection *connection;

	for (enum rank rank = RANK_ANYONE; rank <= asking->rank; rank++)
		LIST_FOREACH(listener, &listeners, link)
			TAILQ_FOREACH(connection, &listener->connections, link)
				if (connections_waiting() > WAITING_LIMIT && connection != asking &&
				    connection->rank == rank && rank != RANK_LEASE &&
				    connection->output.length + connection->held > 0)
					connection_drop(connection);
}

/* The longest idle of the lowest rank; first from a user who holds more than half. */
static struct connection *choose_victim(struct listener *listener, enum rank highest, uid_t user)
{
	struct connection *connection, *victim = NULL, *own = NULL;
	size_t own_count = 0;

	TAILQ_FOREACH(connection, &listener->connections, link) {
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
	struct connection *connection = connection_new(listener, fd);
	struct connection *victim =
		listener->count < CONNECTION_LIMIT
			? NULL
			: choose_victim(listener, connection->rank, connection->user);

	if (victim)
		connection_drop(victim);
	TAILQ_INSERT_TAIL(&listener->connections, connection, link);
	listener->count++;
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
		LIST_FOREACH(listener, &listeners, link) {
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
	listener->next_share = evtimer_new(loop, connections_take_next_share, listener);
	TAILQ_INIT(&listener->connections);
	TAILQ_INIT(&listener->queue);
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
	event_free(listener->next_share);
	LIST_REMOVE(listener, link);
	free(listener);
}

size_t connections_open(void)
{
	const struct listener *listener;
	size_t count = 0;

	LIST_FOREACH(listener, &listeners, link)
		count += listener->count;
	return count;
}
