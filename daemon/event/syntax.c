#include "daemon/event/syntax.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

#include "daemon/event/generic.h"
#include "daemon/event/resolve.h"

#define BLANKS " \t\r\n"
#define MODIFIERS "ukhIGHpPSDWebRX"

enum {
	PRECISION_LIMIT = 3,
	WORD_LIMIT = 255,
	QUOTE_LIMIT = 40,
};

/* The only length that the kernel takes for a breakpoint on code. */
#ifdef __aarch64__
#define EXECUTE_LENGTH 4
#else
#define EXECUTE_LENGTH sizeof(long)
#endif

struct parser {
	const char *text;
	const char *at;
	struct arena *arena;
	struct error *error;
	bool in_alias;
	size_t phrase_count;
};

#define refuse(parser, place, format, ...) \
	fail((parser)->error, "column %td: " format, (place) - (parser)->text + 1, ##__VA_ARGS__)

static int expected(struct parser *parser, const char *what)
{
	if (!*parser->at)
		return refuse(parser, parser->at, "expected %s, but the text ends", what);
	return refuse(parser, parser->at, "expected %s before '%.*s'", what, QUOTE_LIMIT,
		      parser->at);
}

static void skip_blanks(struct parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
}

static bool take(struct parser *parser, char character)
{
	if (*parser->at != character)
		return false;
	parser->at++;
	return true;
}

static bool take_spaced(struct parser *parser, char character)
{
	skip_blanks(parser);
	return take(parser, character);
}

/* `extra` are the characters allowed beside those of any name. */
static size_t word_length(const char *word, const char *extra)
{
	size_t length = 0;

	while (word[length] && (isalnum((unsigned char)word[length]) ||
				strchr("_.-", word[length]) || strchr(extra, word[length])))
		length++;
	return length;
}

static int parse_word(struct parser *parser, const char *extra, const char *what, const char **ret)
{
	size_t length = word_length(parser->at, extra);

	if (length == 0)
		return expected(parser, what);
	if (length > WORD_LIMIT)
		return refuse(parser, parser->at, "a name has at most %d characters", WORD_LIMIT);
	*ret = arena_strndup(parser->arena, parser->at, length);
	parser->at += length;
	return 0;
}

/* `base` is 16, or 10, which 0x overrides. As in perf, a leading zero does not mean octal. */
static int word_to_number(const char *word, int base, uint64_t *ret)
{
	if (strncasecmp(word, "0x", 2) == 0) {
		word += 2;
		base = 16;
	}
	if (!*word || word[strspn(word, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
		return -EINVAL;
	errno = 0;
	*ret = strtoull(word, NULL, base);
	return errno == ERANGE ? -ERANGE : 0;
}

int syntax_parse_raw(const char *name, uint64_t *ret)
{
	return name[0] == 'r' ? word_to_number(name + 1, 16, ret) : -EINVAL;
}

static int parse_number(struct parser *parser, const char *what, uint64_t *ret)
{
	const char *start = parser->at, *word = "";

	if (parse_word(parser, "", what, &word) < 0)
		return -EINVAL;

	int result = word_to_number(word, 10, ret);

	if (result == -ERANGE)
		return refuse(parser, start, "%s is wider than 64 bits", word);
	if (result < 0)
		return refuse(parser, start, "'%s' is not a decimal or 0x number without a sign",
			      word);
	return 0;
}

bool term_is_ignored(const char *key)
{
	static const char *const keys[] = {
		"period",	 "freq",	"time",	      "call-graph", "stack-size",
		"max-stack",	 "nr",		"inherit",    "no-inherit", "overwrite",
		"no-overwrite",	 "branch_type", "aux-output", "aux-action", "aux-sample-size",
		"ratio-to-prev", "percore",	"metric-id",
	};

	for (size_t i = 0; i < LENGTH(keys); i++)
		if (strcasecmp(key, keys[i]) == 0)
			return true;
	return key[0] == '@';
}

/* A value in quotes, or up to the end of the term. */
static int parse_text_value(struct parser *parser, const char **ret)
{
	const char *start = parser->at;
	bool quoted = take(parser, '\'') || take(parser, '"');
	const char *end =
		quoted ? strchr(parser->at, *start) : start + strcspn(start, ",/{}'\"" BLANKS);

	if (!end)
		return refuse(parser, start, "this quote is not closed");
	if (end == parser->at)
		return expected(parser, "a value");
	if (end - parser->at > WORD_LIMIT)
		return refuse(parser, start, "a name has at most %d characters", WORD_LIMIT);
	*ret = arena_strndup(parser->arena, parser->at, (size_t)(end - parser->at));
	parser->at = end + quoted;
	return 0;
}

static int parse_term(struct parser *parser, struct term *term)
{
	skip_blanks(parser);

	const char *start = parser->at;

	if (parse_word(parser, "@", "a term", &term->key) < 0)
		return -EINVAL;
	if (syntax_parse_raw(term->key, &term->value) == -ERANGE)
		return refuse(parser, start, "%s is wider than 64 bits", term->key);
	term->value = 1;
	term->flag = !take_spaced(parser, '=');
	if (term->flag)
		return strcasecmp(term->key, "name") == 0 ? expected(parser, "'=' and a name") : 0;
	skip_blanks(parser);
	/* perf reads event=NAME as NAME. */
	if (strcasecmp(term->key, "event") == 0 && isalpha((unsigned char)*parser->at)) {
		term->flag = true;
		return parse_word(parser, "", "a value", &term->key);
	}
	if (strcasecmp(term->key, "period") == 0 || strcasecmp(term->key, "freq") == 0)
		return parse_number(parser, "a value", &term->value);
	if (strcasecmp(term->key, "name") == 0 || strcasecmp(term->key, "cpu") == 0 ||
	    term_is_ignored(term->key) || (parser->in_alias && *parser->at == '?'))
		return parse_text_value(parser, &term->word);
	return parse_number(parser, "a value", &term->value);
}

static int parse_terms(struct parser *parser, term_array *terms, const char **new_name)
{
	do {
		struct term term = { 0 };

		if (parse_term(parser, &term) < 0)
			return -EINVAL;
		if (term.word && strcasecmp(term.key, "name") == 0)
			*new_name = term.word;
		else
			*ARRAY_PUSH(parser->arena, terms) = term;
	} while (take_spaced(parser, ','));
	return 0;
}

int syntax_parse_alias(const char *text, struct arena *arena, term_array *ret, struct error *error)
{
	struct parser parser = { text, text, arena, error, .in_alias = true };
	const char *new_name;

	if (parse_terms(&parser, ret, &new_name) < 0)
		return -EINVAL;
	return *parser.at ? expected(&parser, "','") : 0;
}

/* What follows the opening slash. */
static int parse_slashed_terms(struct parser *parser, struct phrase *phrase)
{
	const char *start = parser->at;

	if (!take_spaced(parser, '/')) {
		if (parse_terms(parser, &phrase->terms, &phrase->new_name) < 0)
			return -EINVAL;
		if (!take(parser, '/'))
			return expected(parser, "',' or the closing '/'");
	}
	phrase->term_text = arena_strndup(parser->arena, start, (size_t)(parser->at - 1 - start));
	return 0;
}

unsigned modifiers_precision(const struct modifiers *modifiers)
{
	unsigned count = 0;

	for (const char *letter = modifiers->letters; *letter; letter++)
		count += *letter == 'p';
	return count;
}

/* Returns false if there is no place for it. */
static bool modifiers_add(struct modifiers *modifiers, char letter)
{
	if (letter == 'p' ? modifiers_precision(modifiers) == PRECISION_LIMIT
			  : !!strchr(modifiers->letters, letter))
		return false;
	modifiers->letters[strlen(modifiers->letters)] = letter;
	return true;
}

static int parse_modifiers(struct parser *parser, struct modifiers *modifiers)
{
	if (!isalnum((unsigned char)*parser->at))
		return expected(parser, "a modifier");
	for (; isalnum((unsigned char)*parser->at); parser->at++) {
		char letter = *parser->at;

		if (!strchr(MODIFIERS, letter))
			return refuse(parser, parser->at,
				      "'%c' is not a modifier, which is one of " MODIFIERS, letter);
		if (!modifiers_add(modifiers, letter))
			return refuse(parser, parser->at, "the modifier '%c' is given %s", letter,
				      letter == 'p' ? "more than three times" : "twice");
	}
	return 0;
}

/* Whether a colon and modifiers end the event here. */
static bool at_modifiers(const struct parser *parser)
{
	if (*parser->at != ':')
		return false;

	const char *word = parser->at + 1;
	size_t length = strspn(word, MODIFIERS);

	return length == word_length(word, "*?[") && word[length] != ':' && word[length] != '/';
}

static int parse_access(struct parser *parser, uint32_t *access)
{
	const char *start = parser->at;

	for (*access = 0; isalnum((unsigned char)*parser->at); parser->at++) {
		char letter = *parser->at;
		uint32_t bit = letter == 'r'   ? HW_BREAKPOINT_R
			       : letter == 'w' ? HW_BREAKPOINT_W
			       : letter == 'x' ? HW_BREAKPOINT_X
					       : 0;

		if (!bit)
			return refuse(parser, parser->at,
				      "'%c' is not an access, which is r, w or x", letter);
		if (*access & bit)
			return refuse(parser, parser->at, "the access '%c' is given twice", letter);
		*access |= bit;
	}
	if (*access > HW_BREAKPOINT_X)
		return refuse(parser, start, "the access x cannot be combined with r or w");
	return *access ? 0 : expected(parser, "r, w or x");
}

/* What follows "mem:". */
static int parse_breakpoint(struct parser *parser, struct phrase *phrase)
{
	typeof(phrase->breakpoint) *breakpoint = &phrase->breakpoint;

	phrase->kind = PHRASE_BREAKPOINT;
	breakpoint->access = HW_BREAKPOINT_RW;
	if (parse_number(parser, "an address", &breakpoint->address) < 0)
		return -EINVAL;
	if (parser->at[0] == '/' && isdigit((unsigned char)parser->at[1])) {
		parser->at++;
		if (parse_number(parser, "a length", &breakpoint->length) < 0)
			return -EINVAL;
	}
	if (!at_modifiers(parser) && take(parser, ':') &&
	    parse_access(parser, &breakpoint->access) < 0)
		return -EINVAL;
	if (breakpoint->length == 0)
		breakpoint->length = breakpoint->access == HW_BREAKPOINT_X ? EXECUTE_LENGTH
									   : HW_BREAKPOINT_LEN_4;
	return 0;
}

/* All that comes before terms and modifiers. */
static int parse_head(struct parser *parser, struct phrase *phrase)
{
	const char *start = parser->at;
	struct generic generic;
	uint64_t number;

	if (parse_word(parser, "*?[]!", "an event", &phrase->head) < 0)
		return -EINVAL;

	int raw = syntax_parse_raw(phrase->head, &number);

	if (raw == -ERANGE)
		return refuse(parser, start, "%s is wider than 64 bits", phrase->head);
	if (streq(phrase->head, "mem") && take(parser, ':'))
		return parse_breakpoint(parser, phrase);
	/* No tracepoint's system is named like these, so what follows is a mistyped modifier. */
	if (at_modifiers(parser) || strchr(phrase->head, '.') ||
	    generic_find(phrase->head, &generic) == 0 ||
	    (raw == 0 && strpbrk(phrase->head, "0123456789")) || !take(parser, ':'))
		return 0;
	if (word_to_number(phrase->head, 10, &number) == -EINVAL) {
		phrase->kind = PHRASE_TRACEPOINT;
		return parse_word(parser, "*?[]!", "a tracepoint or a modifier",
				  &phrase->tracepoint);
	}
	if (number > UINT32_MAX)
		return refuse(parser, start, "the type %s is wider than 32 bits", phrase->head);
	phrase->kind = PHRASE_NUMERIC;
	phrase->type = (uint32_t)number;
	return parse_number(parser, "a number", &phrase->config);
}

static int parse_phrase(struct parser *parser, struct clause *clause)
{
	struct phrase *phrase = ARRAY_PUSH(parser->arena, &clause->phrases);

	skip_blanks(parser);

	const char *start = parser->at;

	if (++parser->phrase_count > EVENT_LIMIT)
		return refuse(parser, start, "more than the limit of %d events", EVENT_LIMIT);
	if (parse_head(parser, phrase) < 0)
		return -EINVAL;

	const char *tail = parser->at;

	if (take(parser, '/') && parse_slashed_terms(parser, phrase) < 0)
		return -EINVAL;
	if ((take(parser, ':') || (phrase->term_text && isalnum((unsigned char)*parser->at))) &&
	    parse_modifiers(parser, &phrase->modifiers) < 0)
		return -EINVAL;
	phrase->text = arena_strndup(parser->arena, start, (size_t)(parser->at - start));
	phrase->tail = phrase->text + (tail - start);
	clause->weak |= modifiers_have(&phrase->modifiers, "W");
	clause->group_reads |= modifiers_have(&phrase->modifiers, "S");
	return 0;
}

/* Gives a member those of its group's modifiers that change its attributes. */
static bool inherit_modifiers(struct arena *arena, struct phrase *phrase,
			      const struct modifiers *group)
{
	size_t own = strlen(phrase->modifiers.letters);
	ptrdiff_t tail = phrase->tail - phrase->text;

	for (const char *letter = group->letters; *letter; letter++)
		if (!strchr("WSbX", *letter) && !modifiers_add(&phrase->modifiers, *letter) &&
		    *letter == 'p')
			return false;

	const char *added = phrase->modifiers.letters + own;

	phrase->text = arena_printf(arena, "%s%s%s", phrase->text,
				    *added && !own && !phrase->term_text ? ":" : "", added);
	phrase->tail = phrase->text + tail;
	return true;
}

/* What follows the opening brace. */
static int parse_group(struct parser *parser, struct clause *clause)
{
	struct modifiers modifiers = { 0 };

	clause->grouped = true;
	if (take_spaced(parser, '}'))
		return refuse(parser, parser->at - 1, "the group is empty");
	do {
		if (take_spaced(parser, '{'))
			return refuse(parser, parser->at - 1, "a group cannot hold another");
		if (parse_phrase(parser, clause) < 0)
			return -EINVAL;
	} while (take_spaced(parser, ','));
	if (!take(parser, '}'))
		return expected(parser, "',' or the closing '}'");
	if (!take(parser, ':'))
		return 0;

	const char *start = parser->at;

	if (parse_modifiers(parser, &modifiers) < 0)
		return -EINVAL;
	clause->weak |= modifiers_have(&modifiers, "W");
	clause->group_reads |= modifiers_have(&modifiers, "S");
	FOR_EACH (phrase, &clause->phrases)
		if (!inherit_modifiers(parser->arena, phrase, &modifiers))
			return refuse(
				parser, start,
				"with its group's, %s has the modifier 'p' more than three times",
				phrase->text);
	return 0;
}

int syntax_parse(const char *text, struct arena *arena, clause_array *ret, struct error *error)
{
	struct parser parser = { text, text, arena, error, .in_alias = false };

	do {
		struct clause *clause = ARRAY_PUSH(arena, ret);

		skip_blanks(&parser);

		/* A group may have a name, which means nothing. */
		size_t name_length = word_length(parser.at, "");

		if (parser.at[name_length] == '{')
			parser.at += name_length;
		if ((take(&parser, '{') ? parse_group(&parser, clause)
					: parse_phrase(&parser, clause)) < 0)
			return -EINVAL;
	} while (take_spaced(&parser, ','));
	if (*parser.at == '}')
		return refuse(&parser, parser.at, "'}' closes no group");
	return *parser.at ? expected(&parser, "','") : 0;
}
