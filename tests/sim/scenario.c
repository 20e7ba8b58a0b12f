/* Reads a scenario, and makes the calls fail that it names. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/sim/sim.h"

struct scenario scenario;

static _Noreturn void reject(const char *word)
{
	fprintf(stderr, "bad scenario at %s\n", word);
	abort();
}

static const char *need_word(char **rest)
{
	const char *word = strtok_r(NULL, " ", rest);

	if (!word)
		reject("the end of a line");
	return word;
}

static uint64_t need_number(char **rest)
{
	return strtoull(need_word(rest), NULL, 0);
}

static void parse_rule(enum rule_kind kind, char **rest)
{
	if (scenario.rule_count == LENGTH(scenario.rules))
		reject("one rule too many");

	struct rule *rule = &scenario.rules[scenario.rule_count++];

	*rule = (struct rule){ .kind = kind, .type = -1, .any_config = true };
	if (kind < RULE_STOLEN) {
		const char *type = need_word(rest), *config = need_word(rest);

		rule->type = streq(type, "*") ? -1 : strtoll(type, NULL, 0);
		rule->any_config = streq(config, "*");
		rule->config = strtoull(config, NULL, 0);
	}
	rule->value = strtod(need_word(rest), NULL);
	if (cpuset_parse(strtok_r(NULL, " ", rest) ?: "0-8191", &rule->cpus) < 0)
		reject("a list of CPUs");
}

static void parse_line(char *line)
{
	static const char *const rule_names[] = { "rate", "share", "refuse", "stolen", "load" };
	char *rest;
	const char *word = strtok_r(line, " ", &rest);

	if (!word)
		return;
	for (size_t kind = 0; kind < LENGTH(rule_names); kind++)
		if (streq(word, rule_names[kind])) {
			parse_rule(kind, &rest);
			return;
		}
	if (streq(word, "sysfs"))
		snprintf(scenario.sysfs, sizeof(scenario.sysfs), "%s", need_word(&rest));
	else if (streq(word, "counters"))
		scenario.counters = need_number(&rest);
	else if (streq(word, "fixed"))
		scenario.fixed = true;
	else if (streq(word, "no_bpf"))
		scenario.no_bpf = true;
	else if (streq(word, "self"))
		scenario.self = need_number(&rest);
	else if (streq(word, "descriptors"))
		scenario.descriptors = need_number(&rest);
	else if (streq(word, "fail_call"))
		scenario.fail_call = need_number(&rest);
	else if (streq(word, "fail_allocation"))
		scenario.fail_allocation = need_number(&rest);
	else if (!streq(word, "offline") ||
		 cpuset_parse(strtok_r(NULL, " ", &rest) ?: "", &scenario.offline) < 0)
		reject(word);
}

void scenario_parse(const char *text)
{
	AUTO_FREE char *copy = strdup(text);

	memset(&scenario, 0, offsetof(struct scenario, rules));
	scenario.counters = 4;
	for (char *rest = copy; rest;)
		parse_line(strsep(&rest, "\n"));
}

const char *scenario_poll(void)
{
	static char text[1 << 16];
	static time_t seen;
	const char *path = getenv("PMCMON_SCENARIO");
	struct stat status;

	if (!path || stat(path, &status) < 0 || status.st_mtime == seen)
		return NULL;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, text, sizeof(text) - 1);

	if (length < 0)
		return NULL;
	seen = status.st_mtime;
	text[length] = '\0';
	return text;
}

double scenario_value(enum rule_kind kind, const struct perf_event_attr *attr, int cpu,
		      double otherwise)
{
	for (size_t i = scenario.rule_count; i-- > 0;) {
		const struct rule *rule = &scenario.rules[i];

		if (rule->kind == kind && cpuset_has(&rule->cpus, cpu) &&
		    (!attr || ((rule->type < 0 || rule->type == attr->type) &&
			       (rule->any_config || rule->config == attr->config))))
			return rule->value;
	}
	return otherwise;
}

static bool counts_to(uint64_t *count, uint64_t failing, const char *what)
{
	if (failing == 0 || ++*count != failing)
		return false;
	dprintf(STDERR_FILENO, "simulation: this %s fails\n", what);
	return true;
}

bool scenario_fails_call(void)
{
	static uint64_t calls;

	return counts_to(&calls, scenario.fail_call, "call");
}

static bool fails_allocation(void)
{
	static uint64_t allocations;

	return counts_to(&allocations, scenario.fail_allocation, "allocation");
}

/* Allocations start before the first call into the kernel. */
__attribute__((constructor)) static void read_first_scenario(void)
{
	scenario_parse(scenario_poll() ?: "");
}

/* The linker's --wrap gives these their names. */
#define INTERCEPT(type, name, ...)                              \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
	type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	type wrap_##name(__VA_ARGS__)

INTERCEPT(void *, malloc, size_t size)
{
	return fails_allocation() ? NULL : real_malloc(size);
}

INTERCEPT(void *, calloc, size_t count, size_t size)
{
	return fails_allocation() ? NULL : real_calloc(count, size);
}

INTERCEPT(void *, realloc, void *pointer, size_t size)
{
	return fails_allocation() ? NULL : real_realloc(pointer, size);
}

INTERCEPT(int, getrlimit, int resource, struct rlimit *limit)
{
	if (resource != RLIMIT_NOFILE || scenario.descriptors == 0)
		return real_getrlimit(resource, limit);
	*limit = (struct rlimit){ scenario.descriptors, scenario.descriptors };
	return 0;
}
