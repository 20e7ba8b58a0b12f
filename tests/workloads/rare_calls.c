/*
 * rare_calls CPU [COUNT]: calls sched_rr_get_interval, as nothing else on a machine does, COUNT
 * times on that CPU. With no COUNT it goes on in bursts until SIGTERM, then prints its count.
 */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	BURST = 50,
	REST_NSEC = 2000000
};

static void call(unsigned long count)
{
	struct timespec slice;

	while (count--)
		sched_rr_get_interval(0, &slice);
}

static unsigned long call_until_terminated(void)
{
	unsigned long count = 0;
	sigset_t term;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	do {
		call(BURST);
		count += BURST;
	} while (sigtimedwait(&term, NULL, &(struct timespec){ .tv_nsec = REST_NSEC }) < 0);
	return count;
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	if (argc < 2)
		errx(2, "usage: rare_calls CPU [COUNT]");
	CPU_ZERO(&cpus);
	CPU_SET(strtoul(argv[1], NULL, 10), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(1, "cannot run on CPU %s", argv[1]);

	if (argc > 2)
		call(strtoul(argv[2], NULL, 10));
	else
		printf("%lu\n", call_until_terminated());
	return 0;
}
