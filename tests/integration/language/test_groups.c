/* The functions of sub-groups and work-groups give each item the value that plain C computes. */
#include "tests/integration/language/source.h"

#include <stdlib.h>

#include "tests/integration/language/groups.h"

enum {
    GROUPS = 3,
    MOST_ITEMS = 256
};

/* Whole sub-groups, a short last one, one item alone, and many sub-groups. */
static const uint32_t shapes[][3] = {{64, 1, 1}, {7, 3, 2}, {1, 1, 1}, {MOST_ITEMS, 1, 1}};

struct group_kernel {
    const char *name;
    int size; /* of its sub-groups */
};

static const struct group_kernel sub_group_kernels[] = {
    {"sub_group_char_8", 8},   {"sub_group_short_16", 16}, {"sub_group_int_32", 32},
    {"sub_group_long_8", 8},   {"sub_group_half_8", 8},    {"sub_group_float_16", 16},
    {"sub_group_double_8", 8},
};

static const char *const work_group_kernels[] = {
    "work_group_int_32",
    "work_group_half_8",
    "work_group_double_8",
};

typedef int row[COLUMNS];

static row rows[GROUPS * MOST_ITEMS];
static const char *running;

/* Returns the size of a work-group. The first has neither of the values that the votes ask for. */
static int run(const char *kernel, const uint32_t *shape)
{
    int items = (int)(shape[0] * shape[1] * shape[2]);
    memset(rows, 0, sizeof rows);
    for (int i = 0; i < GROUPS * items; i++)
        rows[i][INPUT] =
            i < items ? (int)(builtin_random() % 5) - 2 : (int)(builtin_random() % 7) - 3;
    const xpud_range range = {
        3, {shape[0], shape[1], shape[2]}, {GROUPS * shape[0], shape[1], shape[2]}};
    source_run(kernel, &range, rows, sizeof rows);
    running = kernel;
    return items;
}

static void expect(row *members, int member, int column, int right)
{
    if (members[member][column] != right)
        ck_abort_msg("%s: item %td has %d in column %d, not %d", running, members + member - rows,
                     members[member][column], column, right);
}

static int fold(row *members, int count, enum operation operation)
{
    int result = operation == ADD ? 0 : operation == MINIMUM ? HIGHEST : LOWEST;
    for (int i = 0; i < count; i++) {
        int x = members[i][INPUT];
        result = operation == ADD       ? result + x
                 : operation == MINIMUM ? MIN(result, x)
                                        : MAX(result, x);
    }
    return result;
}

static void check_collectives(row *members, int count, int broadcaster)
{
    for (int i = 0; i < count; i++) {
        expect(members, i, BROADCAST, members[broadcaster][INPUT]);
        expect(members, i, ANY, fold(members, count, MAXIMUM) == 3);
        expect(members, i, ALL, fold(members, count, MINIMUM) != -3);
        const int taken[EXTENTS] = {[REDUCE] = count, [INCLUSIVE] = i + 1, [EXCLUSIVE] = i};
        for (int extent = 0; extent < EXTENTS; extent++) {
            for (int operation = 0; operation < OPERATIONS; operation++)
                expect(members, i, COLLECTIVES + extent * OPERATIONS + operation,
                       fold(members, taken[extent], operation));
        }
    }
}

/* A lane that does not exist may give any value. */
static void expect_from(row *lanes, int count, int lane, int column, int source, int added)
{
    if (source >= 0 && source < count)
        expect(lanes, lane, column, lanes[source][INPUT] + added);
}

static void check_shuffles(row *lanes, int count, int size)
{
    for (int i = 0; i < count; i++) {
        expect_from(lanes, count, i, SHUFFLE, (i * 3 + 1) % count, 0);
        expect_from(lanes, count, i, SHUFFLE_XOR, i ^ 5, 0);
        expect_from(lanes, count, i, SHUFFLE_UP, i - 2, 0);
        expect_from(lanes, count, i, SHUFFLE_DOWN, i + 3, 0);
        expect_from(lanes, count, i, INTEL_UP, (i - 2 + size) % size, i < 2 ? 10 : 0);
        expect_from(lanes, count, i, INTEL_DOWN, (i + 3) % size, i + 3 < size ? 0 : 10);
    }
}

static void check_sub_groups(row *group, int items, int size)
{
    for (int first = 0; first < items; first += size) {
        row *lanes = group + first;
        int count = MIN(size, items - first);
        for (int i = 0; i < count; i++) {
            expect(lanes, i, SUB_GROUP_ID, first / size);
            expect(lanes, i, LANE, i);
            expect(lanes, i, SUB_GROUP_SIZE, count);
            expect(lanes, i, MAX_SUB_GROUP_SIZE, size);
            expect(lanes, i, SUB_GROUP_COUNT, (items + size - 1) / size);
        }
        check_shuffles(lanes, count, size);
        check_collectives(lanes, count, count / 2);
    }
}

START_TEST(sub_groups_shuffle_vote_reduce_and_scan)
{
    source_load_file("groups.cl");
    for (size_t k = 0; k < LENGTH(sub_group_kernels); k++) {
        for (size_t s = 0; s < LENGTH(shapes); s++) {
            int items = run(sub_group_kernels[k].name, shapes[s]);
            for (int first = 0; first < GROUPS * items; first += items)
                check_sub_groups(rows + first, items, sub_group_kernels[k].size);
        }
    }
}
END_TEST

START_TEST(work_groups_broadcast_vote_reduce_and_scan)
{
    source_load_file("groups.cl");
    for (size_t k = 0; k < LENGTH(work_group_kernels); k++) {
        for (size_t s = 0; s < LENGTH(shapes); s++) {
            int items = run(work_group_kernels[k], shapes[s]);
            int width = (int)shapes[s][0];
            for (int first = 0; first < GROUPS * items; first += items)
                check_collectives(rows + first, items, items - width + width / 2);
        }
    }
}
END_TEST

static void diverge(int *lanes, int size, int number)
{
    if (number == 1)
        return;
    for (int i = 0; number == 0 && i < size / 2; i++) {
        int kept = lanes[i];
        lanes[i] = lanes[size - 1 - i];
        lanes[size - 1 - i] = kept;
    }
    for (int round = 0; round < number; round++) {
        int sum = 0;
        for (int i = 0; i < size; i++)
            sum += lanes[i];
        for (int i = 0; i < size; i++)
            lanes[i] = sum % 1000 + i;
    }
}

START_TEST(the_sub_groups_of_a_group_may_diverge)
{
    enum {
        GROUP = 160,
        ITEMS = 2 * GROUP
    };
    source_load_file("groups.cl");
    for (int size = 8; size <= 32; size *= 2) {
        int values[ITEMS];
        int right[ITEMS];
        for (int i = 0; i < ITEMS; i++)
            values[i] = right[i] = (int)(builtin_random() % 1000);
        for (int first = 0; first < ITEMS; first += size)
            diverge(right + first, size, first % GROUP / size);
        char name[32];
        snprintf(name, sizeof name, "diverge_%d", size);
        source_run(name, &(xpud_range){1, {GROUP}, {ITEMS}}, values, sizeof values);
        for (int i = 0; i < ITEMS; i++)
            ck_assert_msg(values[i] == right[i], "%s: item %d has %d, not %d", name, i, values[i],
                          right[i]);
    }
}
END_TEST

START_TEST(some_lanes_may_vote_and_reduce_without_the_others)
{
    enum {
        SIZE = 16,
        ITEMS = 2 * SIZE,
        BALLOT = 1 << 9 | 1 << 12 | 1 << 15,
        XOR = 3 ^ 6 ^ 9 ^ 12 ^ 15
    };
    static const int right[SIZE][8] = {
        [3] = {1, 3, BALLOT, 0, 1, XOR, 3, 9},       [6] = {0, 3, BALLOT, 0, 1, XOR, 18, 9},
        [9] = {0, 3, BALLOT, 0, 1, XOR, 162, 36},    [12] = {0, 3, BALLOT, 1, 1, XOR, 1944, 36},
        [15] = {0, 3, BALLOT, 2, 1, XOR, 29160, 36},
    };
    source_load_file("groups.cl");
    int results[ITEMS][8] = {0};
    source_run("some_lanes", &(xpud_range){1, {ITEMS}, {ITEMS}}, results, sizeof results);
    for (int i = 0; i < ITEMS; i++)
        ck_assert_mem_eq(results[i], right[i % SIZE], sizeof results[i]);

    uint32_t ballots[8] = {0};
    source_run("both_branches", &(xpud_range){1, {8}, {8}}, ballots, sizeof ballots);
    for (int i = 0; i < 8; i++)
        ck_assert_uint_eq(ballots[i], i % 2 ? 0xaa : 0x5500);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("groups", &tcase);
    if (!tcase)
        return suite;
    tcase_add_test(tcase, sub_groups_shuffle_vote_reduce_and_scan);
    tcase_add_test(tcase, work_groups_broadcast_vote_reduce_and_scan);
    tcase_add_test(tcase, the_sub_groups_of_a_group_may_diverge);
    if (test_device_is_cpu())
        tcase_add_test(tcase, some_lanes_may_vote_and_reduce_without_the_others);
    else
        test_skip("votes of some lanes", "not every GPU has them");
    return suite;
}
