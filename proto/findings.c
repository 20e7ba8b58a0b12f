#include "proto/findings.h"

#include <stdio.h>

enum {
	LINE_WIDTH = 80,
	INDENT = 9,
	MOST_SUBJECTS = 12
};

/* Breaks lines between words. `out` ends where the indentation does. */
static void add_wrapped(struct text *out, const char *words)
{
	for (size_t column = INDENT; *words; words += strspn(words, " ")) {
		size_t length = strcspn(words, " ");

		if (column > INDENT && column + 1 + length >= LINE_WIDTH) {
			text_printf(out, "\n%*s", INDENT, "");
			column = INDENT;
		} else if (column > INDENT) {
			text_add_char(out, ' ');
			column++;
		}
		text_add_printable(out, words, length);
		column += length;
		words += length;
	}
	text_add_char(out, '\n');
}

static void add_finding(struct text *out, const cJSON *finding)
{
	const char *remedy = json_get_string(finding, "remedy");
	AUTO_TEXT struct text subjects = { 0 };
	const cJSON *subject;
	size_t count = 0;

	cJSON_ArrayForEach(subject, json_get(finding, "subjects"))
		if (count++ < MOST_SUBJECTS)
			text_printf(&subjects, "%s%s", count > 1 ? ", " : "",
				    cJSON_GetStringValue(subject) ?: "");
	if (count > MOST_SUBJECTS)
		text_printf(&subjects, " and %zu more", count - MOST_SUBJECTS);
	text_printf(out, "%-*.7s", INDENT, json_get_string(finding, "verdict"));
	add_wrapped(out, text_string(&subjects));
	text_printf(out, "%*s", INDENT, "");
	add_wrapped(out, json_get_string(finding, "cause") ?: "");
	/* Never broken, so that it can be pasted. */
	if (remedy) {
		text_printf(out, "%-*s", INDENT, "  fix:");
		text_add_printable(out, remedy, strlen(remedy));
		text_add_char(out, '\n');
	}
	text_add_char(out, '\n');
}

int findings_print(const char *reply, bool as_json)
{
	static const char *const verdicts[] = { "ok", "note", "problem" };
	AUTO_JSON cJSON *json = json_parse(reply, strlen(reply));
	AUTO_TEXT struct text out = { 0 };
	const cJSON *finding;
	size_t problems = 0;

	/* The worst come last, where they stay on the screen. */
	for (size_t i = 0; i < LENGTH(verdicts); i++)
		cJSON_ArrayForEach(finding, json_get(json, "findings"))
			if (streq(json_get_string(finding, "verdict") ?: "", verdicts[i])) {
				add_finding(&out, finding);
				problems += i + 1 == LENGTH(verdicts);
			}
	if (problems > 0)
		text_printf(&out, "%zu problem%s found.", problems, problems > 1 ? "s" : "");
	else
		text_add(&out, "No problems found.");
	puts(as_json ? reply : text_string(&out));
	return problems > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
