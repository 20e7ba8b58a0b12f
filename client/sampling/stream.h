/* The parser of perf's pipe format, for files and for the daemon's socket alike. */
#pragma once

#include "client/sampling/layout.h"
#include "client/sampling/pair_map.h"
#include "proto/perf_format.h"

enum {
	STREAM_EVENT_LIMIT = 1 << 16
};

enum change_kind {
	CHANGE_NAME,
	CHANGE_EXEC,
	CHANGE_FORK,
	CHANGE_EXIT,
	CHANGE_MAPPING,
	CHANGE_CGROUP,
};

/* What a side-band record tells. */
struct change {
	enum change_kind kind;
	uint64_t time; /* 0 if it holds from here in the stream */
	uint32_t pid;  /* NO_ID for the kernel's mappings */
	uint32_t tid;
	union {
		struct {
			uint32_t parent_pid;
			uint32_t parent_tid;
			bool inherits_mappings;
		};
		struct {
			uint64_t start;
			uint64_t end;
		};
		uint64_t cgroup;
	};
};

/* The arguments last as long as the call. A change without a name has "". */
struct stream_visitor {
	void (*sample)(void *context, const struct sample *sample);
	void (*change)(void *context, const struct change *change, const char *name);
	void (*round)(void *context);
};

struct stream_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	struct layout layout;
	bool per_thread; /* its readings are each thread's own */
	uint64_t fields; /* those of the latest sample that it was part of */
};

/* Starts zeroed, but for a visitor and its context if there is one. */
struct stream {
	const struct stream_visitor *visitor;
	void *context;

	ARRAY(struct stream_event) events;
	size_t ring_count;	 /* as far as the events' ids tell */
	ARRAY(int32_t) packages; /* by CPU; -1 where unknown */
	enum perf_stage stage;
	uint64_t samples;
	uint64_t throttled; /* how often the kernel paused an event */
	uint64_t offset;    /* of the first byte that is not consumed */

	struct arena arena;
	struct pair_map ids;	  /* to an event's position plus one */
	struct pair_map readings; /* the latest value of each id */
	struct text name;
	uint32_t cpu_count;
	uint64_t payload_start;
	uint64_t payload_left;
	uint64_t lost_in_rings;
	uint64_t lost_in_totals;
	uint64_t lost_in_hardware;
};

#define AUTO_STREAM CLEANUP(stream_free)

/*
 * Consumes the whole records that `bytes` begins with and returns their length; the rest, under
 * 64 KiB, is to be given again with more. An error names its offset.
 */
ssize_t stream_feed(struct stream *stream, const char *bytes, size_t length, struct error *error);
/* At the end of the input, with `left` bytes not consumed: fails if it was cut short. */
int stream_end(const struct stream *stream, size_t left, struct error *error);
uint64_t stream_lost(const struct stream *stream);
void stream_free(struct stream *stream);

/* The length of the whole records, payloads included, in part of a stream that is known good. */
size_t stream_whole_length(const char *bytes, size_t length);
