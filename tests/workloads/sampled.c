/*
 * Work whose samples are known. `spin MS` burns that much CPU time in burn(), called by stoke().
 * `call COUNT` makes that many getpgid(4242) calls. Each step follows the one before.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Asking for its address makes the compiler keep a function's frame pointer. */
static void *volatile frame;

static long cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void burn(long until)
{
	frame = __builtin_frame_address(0);
	while (cpu_milliseconds() < until)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

__attribute__((noinline)) static void stoke(long milliseconds)
{
	burn(cpu_milliseconds() + milliseconds);
	frame = __builtin_frame_address(0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		long amount = strtol(argv[i + 1], NULL, 10);

		if (strcmp(argv[i], "spin") == 0) {
			stoke(amount);
		} else if (strcmp(argv[i], "call") == 0) {
			while (amount-- > 0)
				getpgid(4242);
		} else {
			fprintf(stderr, "unknown step %s\n", argv[i]);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}
