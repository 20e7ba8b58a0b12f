#include "daemon/counter/open.h"

#include "daemon/kernel/kernel.h"

int counter_open_as_is(const struct encoding *encoding, int cpu, int leader)
{
	union wide_attr wide = { .words = { 0 } };
	struct perf_event_attr *attr = memcpy(&wide, &encoding->attr, sizeof(*attr));
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	wide_attr_set_config3(&wide, encoding->config3);

	int fd = kernel_open(attr, cpu, leader);

	/* Older Arm drivers take no PMU in the upper half; the CPU picks the same one. */
	if (fd == -ENOENT && generic && attr->config > UINT32_MAX) {
		attr->config &= UINT32_MAX;
		fd = kernel_open(attr, cpu, leader);
	}
	/* Apple's PMU cannot count guests. Elsewhere this would hide their work, so it comes
	 * second. */
	if (fd == -EOPNOTSUPP && encoding->pmu->kind == PMU_CORE && !attr->exclude_guest) {
		attr->exclude_guest = true;
		fd = kernel_open(attr, cpu, leader);
	}
	return fd;
}

int counter_open(const struct encoding *encoding, int cpu, int leader)
{
	struct encoding counting = *encoding;

	counting.attr.read_format = COUNTER_READ_FORMAT;
	/* In any other order, members on another PMU than the leader's read 0 at full coverage. */
	counting.attr.disabled = leader < 0;
	/* It only shapes samples, and x86 refuses it on a plain counter. */
	counting.attr.precise_ip = 0;
	return counter_open_as_is(&counting, cpu, leader);
}

static int try_once(const struct encoding *members, size_t count, int cpu, bool run, bool pin)
{
	struct encoding leader = members[0];
	struct group_reading reading = { 0 };
	int fds[GROUP_LIMIT], r = 0;
	size_t opened = 0;

	leader.attr.pinned |= pin;
	while (opened < count && r == 0) {
		int fd = opened ? counter_open(&members[opened], cpu, fds[0])
				: counter_open(&leader, cpu, -1);

		if (fd < 0)
			r = fd;
		else
			fds[opened++] = fd;
	}
	if (r == 0 && run && opened > 0) {
		r = kernel_enable(fds[0]);
		if (r == 0 &&
		    (kernel_read(fds[0], &reading, sizeof(reading)) <= 0 || !reading.running))
			r = TRIAL_NEVER_RUNS;
	}
	while (opened > 0)
		kernel_close(fds[--opened]);
	return r;
}

/*
 * A group that does not run at once may just be waiting for its turn. Pinned for a few
 * microseconds it goes first, which gives the answer without sleeping through rotations.
 */
int counter_trial(const struct encoding *members, size_t count, int cpu, bool run)
{
	int r = try_once(members, count, cpu, run, false);

	return r == TRIAL_NEVER_RUNS ? try_once(members, count, cpu, run, true) : r;
}
