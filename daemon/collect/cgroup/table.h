/* The cgroups that are reported: one row for each matched path, for as long as it lingers. */
#pragma once

#include <regex.h>

#include "daemon/collect/cgroup/pods.h"
#include "daemon/collect/ledger.h"
#include "daemon/collect/scale.h"
#include "daemon/kernel/times.bpf.h"

enum {
	CGROUP_LIMIT = 4096,
	ROW_UNMATCHED = 0,
	ROW_OVERFLOW = 1,
	ROW_FIRST_MATCHED = 2
};

#define ALL_COLUMNS UINT64_MAX

struct row_counts {
	struct cell cell;
	struct counts fresh; /* not in the cell yet */
	struct counts carried;
};

struct cgroup_row {
	char *path;		     /* printable, with a leading slash */
	struct replan_time selected; /* of the reload that matched it while it ran; else zeroed */
	size_t users;		     /* cgroups that are charged to it */
	bool gone;
	uint64_t gone_since; /* the first sweep at which it had no users */
	struct cgroup_identity identity;
	uint64_t outer;	    /* the serial of the outermost row that `auto` found it in, or 0 */
	struct text labels; /* each configured label's value, or "", and a NUL */

	/* A sweep touches only these. */
	size_t position;
	uint64_t serial;	   /* tells it from earlier rows with its path */
	uint64_t fresh_columns;	   /* a bit for each that the frame has yet to get */
	struct row_counts *counts; /* one for each event */
	uint64_t buckets[WAIT_BUCKETS];
};

/* Starts zeroed. */
struct cgroup_table {
	ARRAY(struct cgroup_row *) rows;  /* the oldest first */
	ARRAY(struct cgroup_row *) fresh; /* those with fresh columns; its owner empties it */
	bool may_have_unused_rows;
	bool changed;			   /* a row came or went; its owner resets it */
	struct replan_time matching_since; /* for the rows that are added now */
	void *by_path;			   /* a tsearch() tree */
	uint64_t serials;
	size_t events;		 /* the columns before the buckets */
	struct cgroup_row *idle; /* NULL unless `auto` is among the matches */
	struct pod_folder pods;
	bool lacks_pod_names; /* some row may */
	struct text globs;    /* each with its NUL */
	ARRAY(regex_t) labels;
};

/* Takes on the patterns and labels. Rows stay. */
void cgroup_table_configure(struct cgroup_table *table, const struct config *config);
/* `old_columns` has the former position of each event, or NOT_FOUND. */
void cgroup_table_set_events(struct cgroup_table *table, const size_t *old_columns, size_t count,
			     bool keeps_buckets);
void cgroup_table_free(struct cgroup_table *table);

/*
 * The row of a matched path, or NULL. Ancestors come first. In a full table a row with no users
 * gives way, and if there is none, the result is the overflow's row.
 */
struct cgroup_row *cgroup_table_find(struct cgroup_table *table, const char *path);

static inline void cgroup_table_mark_fresh(struct cgroup_table *table, struct cgroup_row *row,
					   uint64_t columns)
{
	if (columns && !row->fresh_columns)
		*ARRAY_PUSH(NULL, &table->fresh) = row;
	row->fresh_columns |= columns;
}

static inline void cgroup_table_drop_users(struct cgroup_table *table, struct cgroup_row *row,
					   size_t count)
{
	row->users -= count;
	table->may_have_unused_rows = true;
}

/* The row for idle time, or NULL if that is part of the unmatched. */
struct cgroup_row *cgroup_table_idle(const struct cgroup_table *table);
/*
 * Each sweep calls it. It marks the rows that have lost their cgroups, removes those that have
 * lingered enough or whose place is needed, and names the containers whose pods have become known.
 */
void cgroup_table_expire(struct cgroup_table *table, uint64_t now, uint64_t linger);
/* The number of matched rows. */
size_t cgroup_table_count(const struct cgroup_table *table);
