#include "daemon/plan/series.h"

static bool is_alphanumeric(char character)
{
	return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
	       (character >= '0' && character <= '9');
}

const char *series_stem(struct arena *arena, const char *name, const char *unit)
{
	char *stem = arena_printf(arena, "%s %s", name, unit), *end = stem;
	bool separated = false;

	for (const char *next = stem; *next; next++) {
		char character = *next;

		if (is_alphanumeric(character)) {
			if (separated && end > stem)
				*end++ = '_';
			*end++ = (char)(character | 0x20);
		}
		separated = !is_alphanumeric(character);
	}
	*end = '\0';
	return stem;
}
