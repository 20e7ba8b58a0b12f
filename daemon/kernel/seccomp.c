#include "daemon/kernel/seccomp.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/library.h"
#include "base/memory.h"

/* clang-format off */
#define SECCOMP_FUNCTIONS(X) \
	X(seccomp_init) X(seccomp_load) X(seccomp_release) X(seccomp_rule_add_array) \
	X(seccomp_syscall_resolve_name)
/* clang-format on */

#define SECCOMP_SYMBOL(name) LIBRARY_SYMBOL(library, name),

/* It is loaded only for the time that making the filter takes. */
static struct {
	SECCOMP_FUNCTIONS(LIBRARY_MEMBER)
} library;

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Names that this architecture or this libseccomp lacks are passed over. */
static const char always_allowed[] =
	/* Descriptors and the event loop */
	"read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe2 eventfd2 "
	"poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
	"timerfd_create timerfd_settime timerfd_gettime "
	/* Sockets that it already has */
	"accept accept4 recvfrom recvmsg shutdown getsockname getpeername getsockopt setsockopt "
	/* Files, with the rights of an ordinary user */
	"open openat stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
	"readlink readlinkat getdents64 getcwd mkdir mkdirat rename renameat renameat2 "
	"unlink unlinkat umask fchmod ftruncate fsync fdatasync flock "
	/* Memory, dlopen() and threads */
	"brk mmap mremap munmap mprotect madvise futex rseq set_robust_list sched_yield "
	/* Time and signals */
	"clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep restart_syscall "
	"rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
	/* Itself, its helper and the machine */
	"getpid gettid getuid geteuid getgid getegid getrusage getrlimit setrlimit getcpu "
	"sched_getaffinity getrandom uname sysinfo waitid exit exit_group "
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
	/* LeakSanitizer stops the process from a child that traces it. */
	"clone ptrace prctl wait4 getppid getdents "
#endif
	;

/* The kernel ignores the upper half of an int. */
#define INT_IS(position, value) { position, SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)(value) }
#define HAS_FLAG(position, flag) { position, SCMP_CMP_MASKED_EQ, flag, flag }
#define LACKS_FLAG(position, flag) { position, SCMP_CMP_MASKED_EQ, flag, 0 }

struct syscall_rule {
	const char *name;
	struct scmp_arg_cmp argument;
};

static const struct syscall_rule sometimes_allowed[] = {
	/* Nothing that makes a map or a program, attaches one, or finds another's by its id. */
	{ "bpf", INT_IS(0, BPF_MAP_LOOKUP_ELEM) },
	{ "bpf", INT_IS(0, BPF_MAP_UPDATE_ELEM) },
	{ "bpf", INT_IS(0, BPF_MAP_DELETE_ELEM) },
	{ "bpf", INT_IS(0, BPF_MAP_GET_NEXT_KEY) },
	{ "bpf", INT_IS(0, BPF_MAP_LOOKUP_AND_DELETE_ELEM) },
	{ "bpf", INT_IS(0, BPF_PROG_TEST_RUN) },
	/* Nothing that changes what an event counts, or attaches a program to it. */
	{ "ioctl", INT_IS(1, PERF_EVENT_IOC_ENABLE) },
	{ "ioctl", INT_IS(1, PERF_EVENT_IOC_DISABLE) },
	{ "ioctl", INT_IS(1, PERF_EVENT_IOC_ID) },
	{ "ioctl", INT_IS(1, PERF_EVENT_IOC_SET_OUTPUT) },
	{ "ioctl", INT_IS(1, FIONREAD) },
	{ "ioctl", INT_IS(1, SIOCOUTQ) },
	{ "ioctl", INT_IS(1, SIOCOUTQNSD) },
	{ "ioctl", INT_IS(1, TCGETS) },
	/* F_SETOWN would send signals to other processes. */
	{ "fcntl", INT_IS(1, F_GETFD) },
	{ "fcntl", INT_IS(1, F_SETFD) },
	{ "fcntl", INT_IS(1, F_GETFL) },
	{ "fcntl", INT_IS(1, F_SETFL) },
	{ "fcntl", INT_IS(1, F_DUPFD_CLOEXEC) },
	{ "fcntl", INT_IS(1, F_GETLK) },
	{ "fcntl", INT_IS(1, F_SETLK) },
	/* That flag is connect() by another name. */
	{ "sendto", LACKS_FLAG(3, MSG_FASTOPEN) },
	{ "sendmsg", LACKS_FLAG(2, MSG_FASTOPEN) },
	/* A thread, but no process. */
	{ "clone", HAS_FLAG(0, CLONE_THREAD) },
	/* On itself only. */
	{ "prlimit64", INT_IS(0, 0) },
	{ "sched_setaffinity", INT_IS(0, 0) },
};

static int add_rule(scmp_filter_ctx filter, uint32_t action, const char *name,
		    const struct scmp_arg_cmp *argument)
{
	int number = library.seccomp_syscall_resolve_name(name);

	if (number < 0)
		return 0;
	return library.seccomp_rule_add_array(filter, action, number, argument ? 1 : 0, argument);
}

static int add_rules(scmp_filter_ctx filter)
{
	AUTO_FREE char *names = xstrdup(always_allowed);
	/* Its flags are out of the filter's sight. With this error, glibc goes back to clone(). */
	int r = add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), "clone3", NULL);

	/* For abort(). */
	if (r == 0)
		r = add_rule(filter, SCMP_ACT_ALLOW, "tgkill",
			     &(struct scmp_arg_cmp)INT_IS(0, getpid()));
	for (size_t i = 0; r == 0 && i < LENGTH(sometimes_allowed); i++)
		r = add_rule(filter, SCMP_ACT_ALLOW, sometimes_allowed[i].name,
			     &sometimes_allowed[i].argument);
	for (char *rest = names; r == 0 && rest;)
		r = add_rule(filter, SCMP_ACT_ALLOW, strsep(&rest, " "), NULL);
	return r;
}

static int load_filter(void)
{
	scmp_filter_ctx filter = library.seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		exit_out_of_memory();

	int r = add_rules(filter);

	if (r == 0)
		r = library.seccomp_load(filter);
	library.seccomp_release(filter);
	return r;
}

int seccomp_confine(void)
{
	const struct library_symbol symbols[] = { SECCOMP_FUNCTIONS(SECCOMP_SYMBOL) };
	struct error error;
	void *handle = library_load("libseccomp.so.2", symbols, LENGTH(symbols), &error);

	if (!handle) {
		log_error("%s", error.text);
		return -ELIBACC;
	}

	int r = load_filter();

	dlclose(handle);
	return r;
}
