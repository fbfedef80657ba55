/* Comparing the profiles of two periods. */
#include "client/xpuctl/history/comparison.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

#define ABSENT (-2)
#define UNMEASURED (-1)

static struct failure failure;

/* In the order in which they must come out. */
static const struct {
    char *kind;
    char *kernel;
    int64_t before_ns;
    int64_t now_ns;
    enum change change;
} cases[] = {
    {"kernel", "tripled", 10, 30, CHANGE_SLOWER},
    {"kernel", "copy", 1000, 1070, CHANGE_SLOWER},
    {"kernel", "next_bucket", 1056, 1120, CHANGE_NONE},
    {"copy", "", 1000, 1050, CHANGE_NONE},
    {"fill", "", 1000, 950, CHANGE_NONE},
    {"kernel", "a_bit_faster", 1000, 930, CHANGE_FASTER},
    {"kernel", "halved", 8000, 4000, CHANGE_FASTER},
    {"kernel", "from_zero", 0, 500, CHANGE_UNKNOWN},
    {"marker", "", 100, UNMEASURED, CHANGE_UNKNOWN},
    {"kernel", "new_and_long", ABSENT, 900, CHANGE_NEW},
    {"kernel", "new", ABSENT, 5, CHANGE_NEW},
    {"kernel", "gone", 7000, ABSENT, CHANGE_GONE},
};

struct period {
    Xpud__Profile profile;
    Xpud__ProfileRow rows[LENGTH(cases)];
    Xpud__ProfileRow *pointers[LENGTH(cases)];
};

static void period_init(struct period *period)
{
    xpud__profile__init(&period->profile);
    period->profile.rows = period->pointers;
}

static Xpud__ProfileRow *add_row(struct period *period, int64_t p50_ns)
{
    Xpud__ProfileRow *row = &period->rows[period->profile.n_rows];
    xpud__profile_row__init(row);
    row->count = 1;
    row->measured = p50_ns >= 0;
    row->p50_ns = row->total_ns = (uint64_t)MAX(p50_ns, 0);
    period->pointers[period->profile.n_rows++] = row;
    return row;
}

static void add_case(struct period *period, size_t index, int64_t p50_ns)
{
    if (p50_ns == ABSENT)
        return;
    Xpud__ProfileRow *row = add_row(period, p50_ns);
    row->kind = cases[index].kind;
    row->kernel = cases[index].kernel;
}

START_TEST(the_worst_slowdown_comes_first)
{
    struct period now;
    struct period before;
    period_init(&now);
    period_init(&before);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        size_t shuffled = i * 5 % LENGTH(cases);
        add_case(&now, shuffled, cases[shuffled].now_ns);
        add_case(&before, i, cases[i].before_ns);
    }
    struct comparison comparison;
    assert_succeeds(comparison_init(&comparison, &now.profile, &before.profile, &failure));
    ck_assert_uint_eq(comparison.count, LENGTH(cases));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct comparison_row *row = &comparison.rows[i];
        ck_assert_str_eq(comparison_subject(row)->kind, cases[i].kind);
        ck_assert_str_eq(comparison_subject(row)->kernel, cases[i].kernel);
        ck_assert_str_eq(change_name(row->change), change_name(cases[i].change));
    }
    ck_assert_double_eq(comparison.rows[0].ratio, 3);
    comparison_fini(&comparison);
}
END_TEST

START_TEST(tenants_clients_and_devices_are_told_apart)
{
    struct period now;
    struct period before;
    period_init(&now);
    period_init(&before);
    add_row(&now, 100)->tenant = "a";
    add_row(&now, 100)->client = 1;
    add_row(&now, 100)->device = 1;
    add_row(&before, 100);
    struct comparison comparison;
    assert_succeeds(comparison_init(&comparison, &now.profile, &before.profile, &failure));
    ck_assert_uint_eq(comparison.count, 4);
    ck_assert_int_eq(comparison.rows[3].change, CHANGE_GONE);
    comparison_fini(&comparison);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("comparison");
    TCase *tcase = test_case(suite, "comparison");
    tcase_add_test(tcase, the_worst_slowdown_comes_first);
    tcase_add_test(tcase, tenants_clients_and_devices_are_told_apart);
    return suite;
}
