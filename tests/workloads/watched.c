/*
 * watched COUNT: writes COUNT times to the address 0x5a5a5000, and reads it twice as often. Calls
 * getsid(5150) COUNT times, and getsid(5151) twice as often.
 */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	volatile long *word = mmap((void *)0x5a5a5000, sizeof(*word), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (argc != 2 || word == MAP_FAILED)
		errx(EXIT_FAILURE, "no count, or the address is taken");
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		*word = left;
		getsid(5150);
		for (int i = 0; i < 2; i++) {
			(void)*word;
			getsid(5151);
		}
	}
	return 0;
}
