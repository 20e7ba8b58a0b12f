/* The body of /metrics. */
#pragma once

#include "daemon/control/monitor.h"
#include "daemon/serve/http/own_metrics.h"
#include "daemon/serve/http/prepared_table.h"
#include "daemon/serve/http/wait_metrics.h"

/* Starts zeroed, and is for one format only. */
struct metrics {
	struct prepared_table tables[TABLE_COUNT];
	struct own_metrics own;
};

/* What a scraper has been given. */
struct scraped {
	uint64_t wall_time;	/* of the frame, or 0 for none */
	uint64_t newest_cgroup; /* the key of its last row */
};

struct scraped scraped_from(const struct frame *frame);

struct metrics_options {
	enum exposition_format format;
	bool stamped; /* each total gets the frame's time, in place of the scrape's */
	/*
	 * A newer cgroup's or culprit's series starts with a sample at that time. rate() needs two
	 * samples, and would miss all that came before the first, which is the whole of a short
	 * job.
	 */
	struct scraped previous;
	size_t longest_labels; /* series with longer ones are left out */
};

void metrics_write(struct metrics *metrics, struct wait_metrics *waits, struct text *out,
		   struct monitor *monitor, const struct frame *frame,
		   struct metrics_options options);
void metrics_free(struct metrics *metrics);
