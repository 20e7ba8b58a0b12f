/*
 * A frame: the totals as of one sweep. It is all that the stages after counting see. Its holders
 * share it, and only a sole holder may change it.
 */
#pragma once

#include "daemon/frame/table.h"

enum table_id {
	TABLE_CPUS,
	TABLE_CGROUPS,
	TABLE_WAITS, /* who waited behind whom */
	TABLE_COUNT,
};

struct frame {
	unsigned holders;
	uint64_t time;	/* kernel_now(), which stands still while the machine sleeps */
	uint64_t slept; /* the sum of the two is CLOCK_BOOTTIME */
	uint64_t wall_time;
	uint64_t started; /* the wall time at which counting began */
	uint64_t sweeps;
	uint64_t sweep_time;   /* that they took */
	uint64_t noted_sweeps; /* those of them that the kernel made */
	uint64_t noting_time;  /* that its timers took */
	/* Of one CPU, lately; NaN while the scheduler's hook is not loaded. */
	double hook_share;  /* what the hook took, but for its reads */
	double reads_share; /* its reads of counters for cgroups */
	struct frame_table tables[TABLE_COUNT];
};

/* The time between two frames. With no `from`, it is all the time since counting began. */
struct window {
	const struct frame *from;
	const struct frame *to;
};

/* The domain that is the whole machine. */
static inline const struct domain *frame_machine(const struct frame *frame)
{
	return frame->tables[TABLE_CPUS].schema->levels.items[LEVEL_SYSTEM].domains.items;
}

static inline size_t frame_packages(const struct frame *frame)
{
	return frame->tables[TABLE_CPUS].schema->levels.items[LEVEL_PACKAGE].online;
}

/* Returns a copy with one holder, or an empty frame if `original` is NULL. */
struct frame *frame_copy(const struct frame *original);
/* The same from the latest sweep for the next, which writes by frame_table_change(). */
struct frame *frame_copy_for_sweep(const struct frame *original);
/* Sets `*holder` to `frame`, and releases what it held. Either may be NULL. */
void frame_hold(const struct frame **holder, const struct frame *frame);
size_t frame_size(const struct frame *frame);
/* Frees the released frames that wait to be used again. */
void frames_trim(void);

/* The cells that `frame` would have had under a later schema. The caller frees them. */
struct cell *frame_cells_under(const struct frame *frame, enum table_id table,
			       const struct schema *schema);
/* The cells at a window's start, under the schema at its end. The caller frees `*ret_owned`. */
const struct cell *window_start_cells(struct window window, enum table_id table,
				      struct cell **ret_owned);
