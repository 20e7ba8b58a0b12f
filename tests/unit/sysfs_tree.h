/* A made-up sysfs in a temporary folder. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

#define PMUS "bus/event_source/devices/"
#define CPUS "devices/system/cpu/"

struct tree {
	char root[32];
};

static inline void tree_write_bytes(const struct tree *tree, const char *path, const void *bytes,
				    size_t length)
{
	AUTO_TEXT struct text full = { 0 };

	text_printf(&full, "%s/%s", tree->root, path);
	for (char *slash = text_string(&full); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(full.data, 0755);
		*slash = '/';
	}

	FILE *file = fopen(full.data, "we");

	if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0)
		abort();
}

static inline void tree_write(const struct tree *tree, const char *path, const char *content)
{
	tree_write_bytes(tree, path, content, strlen(content));
}

static inline struct tree tree_new(void)
{
	struct tree tree = { "/tmp/pmcmon-sysfs-XXXXXX" };

	if (!mkdtemp(tree.root))
		abort();
	return tree;
}

static inline int tree_remove_entry(const char *path, UNUSED const struct stat *status,
				    UNUSED int kind, UNUSED struct FTW *walk)
{
	return remove(path);
}

static inline void tree_remove(const struct tree *tree)
{
	nftw(tree->root, tree_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* A hybrid CPU of no real model, with one of each kind of PMU and a few tracepoints. */
static inline struct tree tree_new_machine(void)
{
	static const char *const files[][2] = {
		{ "cpuinfo", "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 254\nstepping : "
			     "1\nmodel name : Made Up 9000\n" },
		{ CPUS "online", "0-3\n" },
		{ PMUS "software/type", "1\n" },
		{ PMUS "tracepoint/type", "2\n" },
		{ PMUS "breakpoint/type", "5\n" },
		{ PMUS "kprobe/type", "6\n" },
		{ PMUS "cpu_core/type", "4\n" },
		{ PMUS "cpu_core/cpus", "0-1\n" },
		{ PMUS "cpu_core/format/event", "config:0-7,32-35\n" },
		{ PMUS "cpu_core/format/umask", "config:8-15\n" },
		{ PMUS "cpu_core/format/inv", "config:23\n" },
		{ PMUS "cpu_core/format/ldlat", "config1:0-15\n" },
		{ PMUS "cpu_core/format/far", "config3:4-7\n" },
		{ PMUS "cpu_core/events/slots", "event=0x00,umask=0x4\n" },
		{ PMUS "cpu_core/events/topdown-retiring", "event=0x00,umask=0x80\n" },
		{ PMUS "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n" },
		{ PMUS "cpu_core/events/shared", "event=0x11\n" },
		{ PMUS "cpu_core/events/shared.per-pkg", "1\n" },
		{ PMUS "cpu_atom/type", "10\n" },
		{ PMUS "cpu_atom/cpus", "2-3\n" },
		{ PMUS "cpu_atom/format/event", "config:0-7\n" },
		{ PMUS "cpu_atom/format/umask", "config:8-15\n" },
		{ PMUS "cpu_atom/events/topdown-retiring", "event=0xc2\n" },
		{ PMUS "msr/type", "11\n" },
		{ PMUS "msr/events/margin", "config=7\n" },
		{ PMUS "msr/events/margin.snapshot", "1\n" },
		{ PMUS "msr/events/margin.unit", "C\n" },
		{ PMUS "power/type", "12\n" },
		{ PMUS "power/cpumask", "0\n" },
		{ PMUS "power/events/energy-pkg", "config=2\n" },
		{ PMUS "power/events/energy-pkg.scale", "2.3283064365386962890625e-10\n" },
		{ PMUS "power/events/energy-pkg.unit", "Joules\n" },
		{ PMUS "uncore_imc_2/type", "13\n" },
		{ PMUS "uncore_imc_2/cpumask", "0\n" },
		{ PMUS "uncore_imc_2/format/event", "config:0-7\n" },
		{ PMUS "uncore_imc_2/events/ticks", "event=1\n" },
		{ PMUS "uncore_imc_2/events/read", "event=4\n" },
		{ PMUS "uncore_imc_2/events/read.scale", "6.103515625e-5\n" },
		{ PMUS "uncore_imc_2/events/read.unit", "MiB\n" },
		{ PMUS "uncore_imc_10/type", "14\n" },
		{ PMUS "uncore_imc_10/cpumask", "0\n" },
		{ PMUS "uncore_imc_10/format/event", "config:0-7\n" },
		{ PMUS "uncore_imc_10/events/ticks", "event=1\n" },
		{ PMUS "uncore_imc_10/events/read", "event=4\n" },
		{ PMUS "uncore_imc_10/events/read.scale", "6.103515625e-5\n" },
		{ PMUS "uncore_imc_10/events/read.unit", "MiB\n" },
		{ PMUS "uncore_iio_free_running_0/type", "15\n" },
		{ PMUS "uncore_iio_free_running_0/cpumask", "0\n" },
		{ PMUS "uncore_iio_free_running_0/format/port", "config:8-15\n" },
		{ PMUS "uncore_iio_free_running_0/events/ticks", "config=0xff\n" },
		{ PMUS "uncore_iio_free_running_0/events/in", "config=0xff,port=?\n" },
		{ PMUS "uncore_iio_free_running_0/events/in.scale", "3.814697266e-6\n" },
		{ PMUS "uncore_iio_free_running_0/events/in.unit", "MiB\n" },
		{ "kernel/tracing/events/sched/sched_switch/id", "300\n" },
		{ "kernel/tracing/events/sched/sched_wakeup/id", "301\n" },
		{ "kernel/tracing/events/ftrace/bprint/format", "\n" },
	};
	struct tree tree = tree_new();

	for (size_t i = 0; i < LENGTH(files); i++)
		tree_write(&tree, files[i][0], files[i][1]);
	return tree;
}
