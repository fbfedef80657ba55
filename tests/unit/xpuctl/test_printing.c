/* Tables and clipped lines, as a terminal shows them. */
#include <locale.h>
#include <stdlib.h>

#include "client/xpuctl/output/table.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

static struct failure failure;

START_TEST(cells_are_escaped_and_aligned)
{
    static const struct column columns[] = {
        {"NAME", ALIGN_LEFT}, {"N", ALIGN_RIGHT}, {"NOTE", ALIGN_LEFT}};
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    const char *cells[] = {"größe", "100", "", "核", "2", "a\nb", "\033[2J", "", "%s"};
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < LENGTH(cells); i++)
        table_add(&table, "%s", cells[i]);

    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_succeeds(table_print(&table, out, &failure));
    fclose(out);
    ck_assert_str_eq(text, "NAME       N  NOTE\n"
                           "größe    100  -\n"
                           "核         2  a\\x0ab\n"
                           "\\x1b[2J    -  %s\n");
    free(text);
    table_fini(&table);
}
END_TEST

START_TEST(a_line_is_clipped_between_characters_and_keeps_its_colours)
{
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    const char *line = "ö\033[32m核核x\033[m";
    char text[64];
    FILE *out = fmemopen(text, sizeof text, "w");
    terminal_write_clipped(out, line, 4);
    fclose(out);
    ck_assert_str_eq(text, "ö\033[32m核\033[m");
    ck_assert_uint_eq(terminal_text_width(line), 6);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("printing");
    TCase *tcase = test_case(suite, "printing");
    tcase_add_test(tcase, cells_are_escaped_and_aligned);
    tcase_add_test(tcase, a_line_is_clipped_between_characters_and_keeps_its_colours);
    return suite;
}
