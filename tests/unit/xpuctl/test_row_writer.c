/* Rows written as CSV and as JSON. */
#include "client/xpuctl/history/row_writer.h"

#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

static struct failure failure;

static json_t *row_with(const char *text)
{
    return json_pack("{s:s, s:I, s:n, s:f}", "text", text, "n", (json_int_t)-9007199254740993,
                     "unknown", "share", 0.25);
}

static void assert_sheet(enum format format, const char *text, size_t rows, const char *expected)
{
    char *written;
    size_t size;
    struct row_writer writer = {.out = open_memstream(&written, &size), .format = format};
    ck_assert_ptr_nonnull(writer.out);
    for (size_t i = 0; i < rows; i++)
        assert_succeeds(row_writer_add(&writer, row_with(text), &failure));
    assert_succeeds(row_writer_end(&writer, row_with(""), &failure));
    fclose(writer.out);
    ck_assert_str_eq(written, expected);
    free(written);
}

static const struct {
    const char *text;
    const char *field;
} fields[] = {
    {"größe=1", "größe=1"},
    {"a,b", "\"a,b\""},
    {"a;=1", "\"a;=1\""},
    {"\"a\"\"", "\"\"\"a\"\"\"\"\""},
    {"a\nb", "\"a\nb\""},
    {"\r=1\033[2J\xc2\x9b", "\\x0d=1\\x1b[2J\\xc2\\x9b"},
    {"=A(1,2)", "\"'=A(1,2)\""},
    {"+1", "'+1"},
    {"-1", "'-1"},
    {"@a", "'@a"},
    {" =1", "' =1"},
    {"\t=1", "\"'\t=1\""},
    {"＝1", "'＝1"},
    {"'a", "''a"},
};

START_TEST(text_stays_text_in_csv)
{
    char expected[256];
    snprintf(expected, sizeof expected, "text,n,unknown,share\r\n%s,-9007199254740993,,0.25\r\n",
             fields[_i].field);
    assert_sheet(FORMAT_CSV, fields[_i].text, 1, expected);
}
END_TEST

START_TEST(json_is_a_list_in_ascii)
{
    assert_sheet(FORMAT_JSON, "\033ö", 2,
                 "[\n  {\"text\": \"\\u001B\\u00F6\", \"n\": -9007199254740993, \"unknown\": null, "
                 "\"share\": 0.25},\n  {\"text\": \"\\u001B\\u00F6\", \"n\": -9007199254740993, "
                 "\"unknown\": null, \"share\": 0.25}\n]\n");
}
END_TEST

START_TEST(no_rows_still_make_a_document)
{
    assert_sheet(FORMAT_JSON, "", 0, "[]\n");
    assert_sheet(FORMAT_CSV, "", 0, "text,n,unknown,share\r\n");
}
END_TEST

START_TEST(a_row_that_could_not_be_made_is_a_failure)
{
    struct row_writer writer = {.out = stdout, .format = FORMAT_CSV};
    assert_fails(row_writer_add(&writer, NULL, &failure), OUT_OF_MEMORY, "memory");
    assert_fails(row_writer_end(&writer, NULL, &failure), OUT_OF_MEMORY, "memory");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("row_writer");
    TCase *tcase = test_case(suite, "row_writer");
    tcase_add_loop_test(tcase, text_stays_text_in_csv, 0, LENGTH(fields));
    tcase_add_test(tcase, json_is_a_list_in_ascii);
    tcase_add_test(tcase, no_rows_still_make_a_document);
    tcase_add_test(tcase, a_row_that_could_not_be_made_is_a_failure);
    return suite;
}
