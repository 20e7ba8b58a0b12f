/* Listening sockets: those that systemd passes, and those that the daemon binds. */
#pragma once

#include <sys/socket.h>

#include "base/log.h"

struct passed_sockets {
	int varlink; /* or -1 */
	int http;
};

/* Takes what socket activation passed, by name or else by address family. */
struct passed_sockets sockets_take_passed(void);

/* These return a descriptor, or a negative number with the cause in `error`. */
int socket_listen_tcp(const char *name, const struct sockaddr_storage *address, socklen_t size,
		      struct error *error);
/* Replaces a stale socket, but neither a live one nor any other file. */
int socket_listen_unix(const char *path, struct error *error);
