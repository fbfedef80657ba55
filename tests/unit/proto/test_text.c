/* Quantities and UUIDs as text, and the escaping of text from elsewhere. */
#include "proto/base/text.h"

#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

static void assert_text(struct short_text actual, const char *expected)
{
    ck_assert_str_eq(actual.text, expected);
}

START_TEST(sizes_and_durations_have_three_digits)
{
    assert_text(text_bytes(512), "512 B");
    assert_text(text_bytes(3ULL << 29), "1.50 GiB");
    assert_text(text_bytes(UINT64_MAX), "16.0 EiB");
    assert_text(text_duration(12345), "12.3 us");
    assert_text(text_duration(250 * NS_PER_MS), "250 ms");
}
END_TEST

START_TEST(quantities_are_read_as_people_type_them)
{
    uint64_t value;
    ck_assert(text_parse_bytes("8 GiB", &value) && value == 8ULL << 30);
    ck_assert(text_parse_bytes("1.5gb", &value) && value == 3ULL << 29);
    ck_assert(text_parse_duration("2min", &value) && value == 120 * NS_PER_S);
    ck_assert(text_parse_duration(".25", &value) && value == 250 * NS_PER_MS);
    const char *bad[] = {"", ".", "-1", "1e3", "1.2.3", "1,5", "inf", "5 parsecs", "99999999999d"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        ck_assert_msg(!text_parse_duration(bad[i], &value), "accepted %s", bad[i]);
}
END_TEST

START_TEST(a_uuid_survives_text)
{
    uint8_t uuid[UUID_BYTES];
    ck_assert_int_eq(text_parse_uuid_prefix("00112233-4455-6677-8899-AABBCCDDEEFF", uuid), 32);
    assert_text(text_uuid(uuid), "00112233-4455-6677-8899-aabbccddeeff");
    ck_assert_int_eq(text_parse_uuid_prefix("abc", uuid), 3);
    ck_assert_int_eq(uuid[1], 0xc0);
    ck_assert_int_eq(text_parse_uuid_prefix("gpu", uuid), -1);
}
END_TEST

START_TEST(foreign_text_cannot_steer_a_terminal)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    text_write_escaped(out, "größe\033[2J\n\xff\xc2\x9b", false);
    text_write_escaped(out, "\n\r", true);
    fclose(out);
    ck_assert_str_eq(text, "größe\\x1b[2J\\x0a\\xff\\xc2\\x9b\n\\x0d");
    free(text);
}
END_TEST

START_TEST(a_cut_character_is_repaired)
{
    char copy[4];
    text_copy(copy, sizeof copy, "öö");
    ck_assert_str_eq(copy, "ö?");
}
END_TEST

START_TEST(an_escaped_line_ends_at_a_whole_character)
{
    char line[8];
    text_escape(line, sizeof line, "ö\nx");
    ck_assert_str_eq(line, "ö\\x0ax");
    text_escape(line, sizeof line, "ö\nö");
    ck_assert_str_eq(line, "ö\\x0a");
    text_escape(line, sizeof line, "öö\n");
    ck_assert_str_eq(line, "öö");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *tcase = test_case(suite, "text");
    tcase_add_test(tcase, sizes_and_durations_have_three_digits);
    tcase_add_test(tcase, quantities_are_read_as_people_type_them);
    tcase_add_test(tcase, a_uuid_survives_text);
    tcase_add_test(tcase, foreign_text_cannot_steer_a_terminal);
    tcase_add_test(tcase, a_cut_character_is_repaired);
    tcase_add_test(tcase, an_escaped_line_ends_at_a_whole_character);
    return suite;
}
