/* What batch.bpf.c hands to the daemon. */
#pragma once

#include <linux/bpf.h>

struct batch_result {
	struct bpf_perf_event_value reading;
	__s64 error; /* 0 or -errno */
};
