/* The half of the parser that knows what each type of record means. */
#pragma once

#include "client/sampling/stream.h"

/* Updates the stream and tells its visitor. Types that it does not know are skipped. */
int records_read(struct stream *stream, const struct perf_event_header *header,
		 const struct cursor *body, struct error *error);
