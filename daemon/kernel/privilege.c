#include "daemon/kernel/privilege.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/text.h"

static struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };

static uint64_t effective_capabilities(void)
{
	struct __user_cap_data_struct sets[2] = { 0 };

	syscall(SYS_capget, &self, sets);
	return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

static bool in_user_namespace(void)
{
	AUTO_TEXT struct text map = { 0 };

	return text_read_file(&map, AT_FDCWD, "/proc/self/uid_map", 1 << 16) == 0 &&
	       !strstr(text_string(&map), " 4294967295\n");
}

struct privileges privileges_held(void)
{
	static struct privileges held;
	static bool known;

	if (!known) {
		uint64_t capabilities = effective_capabilities();

		held = (struct privileges){
			.perfmon = capabilities >> CAP_PERFMON & 1,
			.sys_admin = capabilities >> CAP_SYS_ADMIN & 1,
			.bpf = capabilities >> CAP_BPF & 1,
			.read_search = capabilities >> CAP_DAC_READ_SEARCH & 1,
			.seccomp = prctl(PR_GET_SECCOMP) > 0,
			.user_namespace = in_user_namespace(),
		};
		known = true;
	}
	return held;
}

int privileges_drop(uint64_t keep)
{
	uint64_t kept = effective_capabilities() & keep;
	uint32_t low = (uint32_t)kept, high = (uint32_t)(kept >> 32);
	/* With nothing inheritable, the ambient set empties too. */
	struct __user_cap_data_struct sets[2] = { { low, low, 0 }, { high, high, 0 } };

	privileges_held();
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &self, sets) < 0)
		return -errno;
	return 0;
}

int kernel_setting(const char *name, int fallback)
{
	AUTO_TEXT struct text value = { 0 };
	char path[80];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	if (text_read_file(&value, AT_FDCWD, path, 64) < 0)
		return fallback;
	return (int)strtol(text_string(&value), NULL, 10);
}
