#include "tests/unit/unit.h"

#include <locale.h>

#include "base/cpuset.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/lookup.h"
#include "base/suggest.h"
#include "base/utf8.h"

static void numbers_keep_their_digits(UNUSED void **state)
{
	AUTO_TEXT struct text out = { 0 };

	text_add_integer(&out, ~(uint128)0);
	text_add_char(&out, ' ');
	text_add_fixed(&out, 1500, 9);
	text_add_char(&out, ' ');
	text_add_fixed(&out, 2 * SECOND, 9);
	text_add_char(&out, ' ');
	text_add_real(&out, 0.1);
	text_add_char(&out, ' ');
	text_add_real(&out, -41200000000.4);
	assert_string_equal(text_string(&out),
			    "340282366920938463463374607431768211455 0.0000015 2 0.1 -41200000000");
}

static void any_real_reads_back(UNUSED void **state)
{
	AUTO_TEXT struct text out = { 0 };
	uint64_t seed = 2;

	for (int i = 0; i < 200000; i++) {
		double value = ldexp((double)(int64_t)random_next(&seed),
				     (int)random_below(&seed, 140) - 120);

		out.length = 0;
		text_add_real(&out, value);
		assert_near(strtod(text_string(&out), NULL) / value, 1, 6e-9);
	}
}

static void any_bytes_become_text(UNUSED void **state)
{
	uint64_t seed = 3;

	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int i = 0; i < 50000; i++) {
		static const unsigned char alphabet[] =
			"a\"\\\n\x1b\x7f\x80\x9b\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xff";
		AUTO_TEXT struct text json = { 0 }, printable = { 0 };
		char bytes[8] = "";

		for (size_t at = random_below(&seed, sizeof(bytes)); at-- > 0;)
			bytes[at] = (char)alphabet[random_below(&seed, sizeof(alphabet) - 1)];
		json_string(&json, NULL, bytes);
		text_add_printable(&printable, bytes, strlen(bytes));

		AUTO_JSON cJSON *parsed = json_parse(text_string(&json), json.length);

		assert_true(cJSON_IsString(parsed));
		assert_true(mbstowcs(NULL, json.data, 0) != (size_t)-1);
		assert_true(mbstowcs(NULL, text_string(&printable), 0) != (size_t)-1);
		assert_null(strpbrk(printable.data, "\n\x1b\x7f"));
		assert_null(strstr(printable.data, "\xc2\x9b"));
		if (utf8_is_valid(bytes, strlen(bytes)))
			assert_string_equal(parsed->valuestring, bytes);
	}
}

static void cpu_lists_read_back(UNUSED void **state)
{
	struct cpuset parsed;
	uint64_t seed = 4;

	for (int i = 0; i < 2000; i++) {
		AUTO_TEXT struct text list = { 0 };
		struct cpuset set = { 0 };

		for (uint64_t count = random_below(&seed, 200); count > 0; count--)
			cpuset_add(&set,
				   (int)((CPU_LIMIT - 70 + random_below(&seed, 200)) % CPU_LIMIT));
		cpuset_format(&set, &list);
		assert_int_equal(cpuset_parse(text_string(&list), &parsed), 0);
		assert_true(cpuset_equal(&set, &parsed));
	}
	assert_int_equal(cpuset_parse("8192", &parsed), -ERANGE);
	for (const char *const *bad =
		     (const char *[]){ "3-1", "1,", ",", "1-", "-1", "1 2", "a", NULL };
	     *bad; bad++)
		assert_int_equal(cpuset_parse(*bad, &parsed), -EINVAL);
}

static void durations(UNUSED void **state)
{
	struct error error;
	uint64_t parsed;

	assert_int_equal(duration_parse("1H 30.5 min", &parsed, &error), 0);
	assert_int_equal(parsed, 90 * MINUTE + 30 * SECOND);
	assert_int_equal(duration_parse("0", &parsed, &error), 0);
	assert_int_equal(duration_parse("5", &parsed, &error), -EINVAL);
	assert_non_null(strstr(error.text, "'5s'"));
	assert_int_equal(duration_parse("5 secnds", &parsed, &error), -EINVAL);
	assert_non_null(strstr(error.text, "'seconds'"));
	for (const char *const *bad =
		     (const char *[]){ "", "s", "-1s", "1e99s", "99999d", "1s,", NULL };
	     *bad; bad++)
		assert_int_equal(duration_parse(*bad, &parsed, &error), -EINVAL);
}

static void the_nearest_name_is_offered(UNUSED void **state)
{
	struct suggestion near = { .wanted = "cylces" }, far = { .wanted = "zebra" };

	for (const char *const *name = (const char *[]){ "cs", "cpu-cycles", "cycles", NULL };
	     *name; name++) {
		suggestion_offer(&near, *name);
		suggestion_offer(&far, *name);
	}
	assert_string_equal(suggestion_phrase(&near), "; did you mean 'cycles'?");
	assert_string_equal(suggestion_phrase(&far), "");
}

static void a_lookup_finds_all_it_was_given(UNUSED void **state)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct lookup lookup = { 0 };

	for (size_t i = 0; i < 10000; i++)
		lookup_set(&lookup, &arena, arena_printf(&arena, "%zu", i), i);
	for (size_t i = 0; i < 20000; i++)
		assert_int_equal(lookup_get(&lookup, arena_printf(&arena, "%zu", i)),
				 i < 10000 ? i : NOT_FOUND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_keep_their_digits),
		cmocka_unit_test(any_real_reads_back),
		cmocka_unit_test(any_bytes_become_text),
		cmocka_unit_test(cpu_lists_read_back),
		cmocka_unit_test(durations),
		cmocka_unit_test(the_nearest_name_is_offered),
		cmocka_unit_test(a_lookup_finds_all_it_was_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
