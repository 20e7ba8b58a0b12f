/* pmcmond's command line. Values are checked later, by the code that checks the files' own. */
#include <getopt.h>
#include <stdio.h>

#include "base/suggest.h"
#include "daemon/config/config.h"

enum {
	OPTION_SOCKET = 256,
	OPTION_LISTEN,
	OPTION_INTERVAL,
	OPTION_CPUS,
	OPTION_EXPORT,
	OPTION_CHECK,
	OPTION_PLAN,
	OPTION_DOCTOR,
	OPTION_JSON,
	OPTION_SYSFS,
	OPTION_CPUINFO,
};

static const struct option options[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "event", required_argument, NULL, 'e' },
	{ "profile", required_argument, NULL, 'p' },
	{ "socket", required_argument, NULL, OPTION_SOCKET },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "cpus", required_argument, NULL, OPTION_CPUS },
	{ "export", required_argument, NULL, OPTION_EXPORT },
	{ "check", no_argument, NULL, OPTION_CHECK },
	{ "plan", no_argument, NULL, OPTION_PLAN },
	{ "doctor", no_argument, NULL, OPTION_DOCTOR },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "sysfs", required_argument, NULL, OPTION_SYSFS },
	{ "cpuinfo", required_argument, NULL, OPTION_CPUINFO },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static void print_help(void)
{
	puts("Usage: pmcmond [OPTION]...\n"
	     "Keeps performance counters running, and serves their sums per CPU package.\n"
	     "\n"
	     "  -c, --config FILE        read FILE and FILE.d/*.conf\n"
	     "                           (default: " CONFIG_FILE ")\n"
	     "  -e, --event EVENTS       count these, written as for perf stat -e\n"
	     "  -p, --profile PROFILE    count a profile's events and compute its metrics\n"
	     "      --socket PATH        the Unix socket (" PMCMON_SOCKET ")\n"
	     "      --listen ADDR|off    where /metrics is served (" CONFIG_LISTEN ")\n"
	     "      --interval TIME|off  the background sweep, for rates and history (1s)\n"
	     "      --cpus LIST|all|housekeeping\n"
	     "                           where to count (housekeeping: not on isolated CPUs)\n"
	     "      --export LEVEL       the level of the Prometheus series: cpu, core, die,\n"
	     "                           node, package or system (package)\n"
	     "\n"
	     "      --check              try the configuration and its events, then exit\n"
	     "      --plan               print what would be opened, as JSON, then exit\n"
	     "      --doctor [--json]    say what cannot be counted and why, then exit\n"
	     "      --sysfs DIR          read DIR in place of /sys\n"
	     "      --cpuinfo FILE       read FILE in place of /proc/cpuinfo\n"
	     "  -h, --help               print this text\n"
	     "  -V, --version            print the version\n"
	     "\n"
	     "-e and -p may be repeated, and replace the events and profiles under [events].\n"
	     "\n"
	     "Profiles:");
	for (const struct profile *profile = profiles; profile->name; profile++)
		printf("  %-13s %s\n", profile->name, profile->description);
	puts("\nSee pmcmond(8) and pmcmond.conf(5).");
}

/* getopt has refused `word`, and left in optopt the option that it took it for, if any. */
static int explain_option(const char *word, struct error *error)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct suggestion near = { .wanted = arena_strndup(&arena, word, strcspn(word, "=")) };

	for (const struct option *option = options; option->name; option++) {
		if (option->val == optopt)
			return fail(error, "option '%.64s' %s", near.wanted,
				    option->has_arg ? "needs a value" : "takes no value");
		suggestion_offer(&near, arena_printf(&arena, "--%s", option->name));
	}
	if (optopt)
		return fail(error, "unknown option '-%c'; see pmcmond --help", optopt);
	return fail(error, "unknown option '%.64s'%s", near.wanted,
		    near.count ? suggestion_phrase(&near) : "; see pmcmond --help");
}

static int set_mode(struct flags *flags, enum run_mode mode, struct error *error)
{
	if (flags->mode != RUN_SERVE && flags->mode != mode)
		return fail(error, "give only one of --check, --plan and --doctor");
	flags->mode = mode;
	return 0;
}

/* Returns 1 if the program's work is done. */
static int take_option(struct flags *flags, int option, const char *word, struct error *error)
{
	switch (option) {
	case 'c':
		if (flags->file)
			return fail(error, "-c is given twice; further files go in %s.d",
				    flags->file);
		flags->file = optarg;
		return 0;
	case 'e':
		*ARRAY_PUSH(&flags->arena, &flags->events) = optarg;
		return 0;
	case 'p':
		*ARRAY_PUSH(&flags->arena, &flags->profiles) = optarg;
		return 0;
	case OPTION_SOCKET:
		flags->socket = optarg;
		return 0;
	case OPTION_LISTEN:
		flags->listen = optarg;
		return 0;
	case OPTION_INTERVAL:
		flags->interval = optarg;
		return 0;
	case OPTION_CPUS:
		flags->cpus = optarg;
		return 0;
	case OPTION_EXPORT:
		flags->export = optarg;
		return 0;
	case OPTION_SYSFS:
		flags->sysfs = optarg;
		return 0;
	case OPTION_CPUINFO:
		flags->cpuinfo = optarg;
		return 0;
	case OPTION_JSON:
		flags->json = true;
		return 0;
	case OPTION_CHECK:
		return set_mode(flags, RUN_CHECK, error);
	case OPTION_PLAN:
		return set_mode(flags, RUN_PLAN, error);
	case OPTION_DOCTOR:
		return set_mode(flags, RUN_DOCTOR, error);
	case 'h':
		print_help();
		return 1;
	case 'V':
		puts("pmcmond " PMCMON_VERSION);
		return 1;
	default:
		return explain_option(word, error);
	}
}

static int take_options(struct flags *flags, int argc, char **argv, struct error *error)
{
	for (int option; (option = getopt_long(argc, argv, ":c:e:p:hV", options, NULL)) != -1;) {
		int result = take_option(flags, option, argv[optind - 1], error);

		if (result != 0)
			return result;
	}
	if (optind < argc)
		return fail(error, "unexpected argument '%.64s'; a file takes -c, and events -e",
			    argv[optind]);
	if (flags->json && flags->mode != RUN_DOCTOR && flags->mode != RUN_PLAN)
		return fail(error, "--json goes with --doctor");
	return 0;
}

void flags_parse(int argc, char **argv, struct flags *ret)
{
	struct error error;

	*ret = (struct flags){ 0 };

	int result = take_options(ret, argc, argv, &error);

	if (result == 0)
		return;
	if (result < 0)
		log_error("%s", error.text);
	arena_free(&ret->arena);
	exit(result < 0 ? EXIT_USAGE : EXIT_SUCCESS);
}
