/* What the daemon and its helper process say to each other. Each request gets one reply. */
#pragma once

#include <sys/socket.h>

#include "daemon/kernel/kernel.h"

enum {
	DESCRIPTOR_LIMIT = 253, /* the kernel's SCM_MAX_FD */
	EVENTS_PER_REQUEST = 15,
	BPF_NAME_SIZE = 32,
	BPF_PART_LIMIT = 28,
};

/* Beside each: the descriptors that come with it, and what the reply brings. */
enum request_type {
	REQUEST_OPEN_EVENT,	 /* the group's leader, if any; the events, up to one that fails */
	REQUEST_SET_FILTER,	 /* a tracepoint's event; nothing */
	REQUEST_HOLD_EVENTS,	 /* events; a descriptor that keeps them open until it is closed */
	REQUEST_LOAD_BPF,	 /* none; the parts in their order, then the links */
	REQUEST_OPEN_TRACEFS,	 /* none; the file */
	REQUEST_OPEN_CONFIGURED, /* none; the file */
	REQUEST_OPEN_CGROUP,	 /* the parent's folder; the child's */
	REQUEST_OPEN_LEASES,	 /* none; their folder, which the daemon may then write in */
	REQUEST_FIND_GROUP,	 /* none; `gid` */
	REQUEST_FIND_ACCOUNT,	 /* none; the `uid` and `gid` that take the place of root's */
	REQUEST_LISTEN,		 /* none; a TCP socket */
	REQUEST_ADOPT_SOCKET,	 /* the listening Unix socket; nothing */
	REQUEST_REMOVE_SOCKET,	 /* none; nothing */
	REQUEST_TYPE_COUNT
};

/* A map, a section of global variables such as ".bss", or a program that is not attached. */
struct bpf_part {
	char name[BPF_NAME_SIZE];
	uint32_t entries; /* for a map; 0 keeps the size in its source */
};

struct bpf_request {
	char object[BPF_NAME_SIZE];	       /* NAME for NAME.bpf.c */
	struct bpf_part parts[BPF_PART_LIMIT]; /* up to the first without a name */
	uint32_t constants[8];		       /* all of .rodata */
};

struct helper_request {
	uint32_t serial;
	uint32_t type;
	uint32_t has_caller; /* one more descriptor comes last: the caller's connection */
	union {
		struct {
			uint32_t count;
			int cpu;	    /* -1 for a thread, wherever it runs */
			pid_t thread;	    /* 0 for the daemon's main one */
			uint32_t in_cgroup; /* its folder is then the first descriptor */
			union wide_attr attrs[EVENTS_PER_REQUEST];
		} event;
		struct bpf_request bpf;
		struct sockaddr_storage address;
		char name[PATH_MAX]; /* a path, a filter, a cgroup or a group */
	};
};

struct helper_reply {
	uint32_t serial;
	int result; /* 0 or -errno */
	uid_t uid;
	gid_t gid;
	char detail[200]; /* libbpf's account of a failure */
};

/* Starts zeroed. */
struct descriptors {
	size_t count;
	int items[DESCRIPTOR_LIMIT];
};

#define AUTO_DESCRIPTORS CLEANUP(descriptors_close)

/* Appends `fd` and returns 0, or returns `fd` if that is -errno. */
int descriptors_add(struct descriptors *descriptors, int fd);
void descriptors_close(struct descriptors *descriptors);

/* Returns 0 or -errno. */
int message_send(int channel, const void *data, size_t size, const struct descriptors *descriptors);
/*
 * Returns 0 or -errno: -EPIPE once the other end is closed, -EBADMSG for a message of another
 * size, and -EMFILE for one whose descriptors did not all arrive. `flags` are recvmsg()'s.
 */
int message_receive(int channel, void *data, size_t size, int flags, struct descriptors *ret);
