#include "client/options.h"

#include <getopt.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/suggest.h"
#include "client/connection.h"
#include "proto/words.h"

enum {
	FLAG_LIMIT = 32,
	/* getopt_long() returns this plus the position for a flag that has no letter. */
	FIRST_LONG_KEY = 256,
};

/* The flags of a verb, in getopt's forms too. */
struct grammar {
	struct flag flags[FLAG_LIMIT];
	struct option options[FLAG_LIMIT + 1];
	char letters[2 * FLAG_LIMIT + 3];
	size_t count;
};

int flag_set(UNUSED const char *argument, void *destination, UNUSED struct error *error)
{
	*(bool *)destination = true;
	return 0;
}

int flag_string(const char *argument, void *destination, struct error *error)
{
	*(const char **)destination = argument;
	return *argument ? 0 : fail(error, "the value is empty");
}

int flag_strings(const char *argument, void *destination, struct error *error)
{
	return flag_string(argument, ARRAY_PUSH(NULL, (string_array *)destination), error);
}

int flag_count(const char *argument, void *destination, struct error *error)
{
	uint64_t *count = destination;

	if (!string_to_whole(argument, UINT64_C(1) << 53, count) || *count == 0)
		return fail(error, "'%.64s' is not a whole number from 1 to 2^53", argument);
	return 0;
}

int flag_duration(const char *argument, void *destination, struct error *error)
{
	if (duration_parse(argument, destination, error) < 0)
		return -EINVAL;
	if (*(uint64_t *)destination < MICROSECOND)
		return fail(error, "the duration must be at least 1us");
	return 0;
}

int flag_milliseconds(const char *argument, void *destination, struct error *error)
{
	char spelled[32];

	if (!*argument || argument[strspn(argument, "0123456789")])
		return flag_duration(argument, destination, error);
	snprintf(spelled, sizeof(spelled), "%.24sms", argument);
	return duration_parse(spelled, destination, error);
}

int flag_interval(const char *argument, void *destination, struct error *error)
{
	const uint64_t *interval = destination;

	if (flag_milliseconds(argument, destination, error) < 0)
		return -EINVAL;
	if (*interval < 10 * MILLISECOND || *interval > DAY)
		return fail(error,
			    "'%.64s' is not from 10ms to a day; a bare number is milliseconds",
			    argument);
	return 0;
}

int flag_level(const char *argument, void *destination, struct error *error)
{
	return level_parse(argument, destination, error);
}

static void grammar_add(struct grammar *grammar, struct flag flag)
{
	size_t position = grammar->count++;
	char *end = strchr(grammar->letters, '\0');

	grammar->flags[position] = flag;
	grammar->options[position] = (struct option){
		.name = flag.name,
		.has_arg = flag.argument ? required_argument : no_argument,
		.val = flag.letter ?: FIRST_LONG_KEY + (int)position,
	};
	if (flag.letter) {
		end[0] = flag.letter;
		end[1] = flag.argument ? ':' : '\0';
	}
}

static const struct flag *grammar_find(const struct grammar *grammar, int key)
{
	for (size_t i = 0; i < grammar->count; i++)
		if (grammar->options[i].val == key)
			return &grammar->flags[i];
	return NULL;
}

static void print_help(const char *verb, const struct usage *usage, const struct grammar *grammar)
{
	printf("Usage: pmcctl %s [OPTION]...%s%s\n\n%s\n\n", verb, usage->operands ? " " : "",
	       usage->operands ?: "", usage->description);
	for (const struct flag *flag = grammar->flags; flag < grammar->flags + grammar->count;
	     flag++) {
		int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

		width += printf("--%s %s", flag->name, flag->argument ?: "");
		printf("%*s%s\n", MAX(28 - width, 1), "", flag->help);
	}
}

/* What to type in place of an option that `perf stat` or another verb has, or NULL. */
static const char *find_advice(const char *option)
{
	static const struct {
		const char *letter, *name, *advice;
	} habits[] = {
		{ "", "--per-socket", "the level is chosen with --by package" },
		{ "", "--per-node", "the level is chosen with --by node" },
		{ "", "--per-die", "the level is chosen with --by die" },
		{ "", "--per-core", "the level is chosen with --by core" },
		{ "-A", "--no-aggr", "the level is chosen with --by cpu" },
		{ "-C", "--cpu", "--by cpu gives each CPU's counts" },
		{ "-e", "--event",
		  "`stat` and `watch` count other events, and --only picks the daemon's" },
		{ "-I", "--interval-print", "`pmcctl watch -I` prints a reading each interval" },
		{ "-G", "--cgroup", "`pmcctl cgroups` gives counts per cgroup" },
		{ "", "--for-each-cgroup", "`pmcctl cgroups` gives counts per cgroup" },
		{ "-M", "--metrics",
		  "-p names a profile; `pmcctl list metric` shows which has what" },
		{ "-t", "--tid", "counts are the whole machine's; `pmcctl blame` ranks tasks" },
		{ "", "--pid", "counts are the whole machine's; `pmcctl blame` ranks tasks" },
		{ "", "--filter", "a filter goes in an [event NAME] section of pmcmond.conf" },
	};

	for (size_t i = 0; i < LENGTH(habits); i++)
		if (streq(option, habits[i].letter) || streq(option, habits[i].name))
			return habits[i].advice;
	return NULL;
}

/* `word` is the argument at which getopt_long() gave up. */
static int explain_mistake(const struct grammar *grammar, const char *verb, const char *word,
			   struct error *error)
{
	const struct flag *flag = grammar_find(grammar, optopt);

	if (flag && flag->argument)
		return fail(error, "--%s needs its %s", flag->name, flag->argument);
	if (flag)
		return fail(error, "--%s takes no value", flag->name);

	AUTO_FREE char *name = xstrdup(optopt ? (char[]){ '-', (char)optopt, '\0' } : word);
	struct suggestion near = { .wanted = name };

	*strchrnul(name, '=') = '\0';
	if (find_advice(name))
		return fail(error, "%s has no option '%s'; %s", verb, name, find_advice(name));
	for (size_t i = 0; !optopt && i < grammar->count; i++) {
		char spelled[SUGGESTION_NAME_SIZE];

		snprintf(spelled, sizeof(spelled), "--%s", grammar->flags[i].name);
		suggestion_offer(&near, spelled);
	}
	if (near.count == 0)
		return fail(error, "unknown option '%.64s'; see `pmcctl %s --help`", name, verb);
	return fail(error, "unknown option '%.64s'%s", name, suggestion_phrase(&near));
}

static int parse_flags(int argc, char **argv, const struct grammar *grammar, struct error *error)
{
	opterr = 0;
	for (int key;
	     (key = getopt_long(argc, argv, grammar->letters, grammar->options, NULL)) >= 0;) {
		const struct flag *flag = grammar_find(grammar, key);

		if (!flag)
			return explain_mistake(grammar, argv[0], argv[optind - 1], error);
		if (flag->parse(optarg, flag->destination, error) < 0)
			return fail(error, "--%s: %s", flag->name, error->text);
	}
	return 0;
}

char **options_parse(int argc, char **argv, const struct usage *usage)
{
	struct grammar grammar = { .letters = { usage->most == OPERANDS_COMMAND ? '+' : '\0' } };
	struct error error;
	bool help = false;

	for (const struct flag *flag = usage->flags; flag && flag->name; flag++)
		grammar_add(&grammar, *flag);
	grammar_add(&grammar, (struct flag){ 0, "socket", "PATH", flag_string, &connection_option,
					     "the daemon's socket" });
	grammar_add(&grammar, (struct flag){ 'h', "help", NULL, flag_set, &help, "print this" });

	int r = parse_flags(argc, argv, &grammar, &error);

	if (help) {
		print_help(argv[0], usage, &grammar);
		exit(EXIT_SUCCESS);
	}
	if (r == 0 && argc - optind < usage->least)
		r = fail(&error, "%s needs %s", argv[0], usage->operands);
	if (r == 0 && usage->most != OPERANDS_COMMAND && argc - optind > usage->most)
		r = fail(&error, "unexpected argument '%.64s'; see `pmcctl %s --help`",
			 argv[optind + usage->most], argv[0]);
	if (r < 0)
		exit(exit_status(r, &error));
	return argv + optind;
}

int exit_status(int result, const struct error *error)
{
	if (result >= 0)
		return EXIT_SUCCESS;
	fflush(stdout);
	log_error("%s", error->text);
	return result == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
