/* A region's arithmetic agrees, for every small shape, with visiting each of its bytes. */
#include "proto/job/region.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

#define SIDE 3U /* the most bytes, rows and slices, and one more than the widest gap */
#define SHAPES (SIDE * SIDE * SIDE * SIDE * SIDE * SIDE * SIDE)
#define SPAN 64 /* more than any shape spans */

static struct failure failure;
static Xpud__Region given;

static unsigned take_digit(unsigned *number)
{
    unsigned digit = *number % SIDE;
    *number /= SIDE;
    return digit;
}

static Xpud__Copy make_shape(unsigned number)
{
    Xpud__Copy copy = {.size = 1 + take_digit(&number), .region = &given};
    given.rows = 1 + take_digit(&number);
    given.slices = 1 + take_digit(&number);
    given.destination_row_pitch = copy.size + take_digit(&number);
    given.destination_slice_pitch = given.destination_row_pitch * given.rows + take_digit(&number);
    given.source_row_pitch = copy.size + take_digit(&number);
    given.source_slice_pitch = given.source_row_pitch * given.rows + take_digit(&number);
    return copy;
}

/* Where each side has the region's byte of that number. */
static void locate(const Xpud__Copy *copy, uint64_t number, uint64_t *to, uint64_t *from)
{
    uint64_t column = number % copy->size;
    uint64_t row = number / copy->size % given.rows;
    uint64_t slice = number / copy->size / given.rows;
    *to = column + row * given.destination_row_pitch + slice * given.destination_slice_pitch;
    *from = column + row * given.source_row_pitch + slice * given.source_slice_pitch;
}

static void mark_sides(const Xpud__Copy *copy, uint64_t *written, uint64_t *read)
{
    *written = *read = 0;
    for (uint64_t i = 0; i < copy->size * given.rows * given.slices; i++) {
        uint64_t to;
        uint64_t from;
        locate(copy, i, &to, &from);
        *written |= 1ULL << to;
        *read |= 1ULL << from;
    }
}

START_TEST(an_overlap_is_never_missed_and_with_equal_pitches_never_imagined)
{
    unsigned wrong = 0;
    for (unsigned shape = 0; shape < SHAPES; shape++) {
        Xpud__Copy copy = make_shape(shape);
        bool exact = given.destination_row_pitch == given.source_row_pitch &&
                     given.destination_slice_pitch == given.source_slice_pitch;
        uint64_t written;
        uint64_t read;
        mark_sides(&copy, &written, &read);
        copy.source = SPAN;
        for (int shift = 1 - SPAN; shift < SPAN; shift++) {
            copy.destination = (uint64_t)(SPAN + shift);
            struct region region = region_of_copy(&copy);
            bool overlaps = shift < 0 ? written >> -shift & read : read >> shift & written;
            wrong += (overlaps || exact) && region_overlaps(&region) != overlaps;
        }
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

static bool pieces_move_it_all(Xpud__Copy *copy, uint64_t most_bytes)
{
    uint8_t source[SPAN];
    uint8_t actual[SPAN] = {0};
    uint8_t expected[SPAN] = {0};
    uint64_t size = copy->size * given.rows * given.slices;
    for (uint8_t i = 0; i < SPAN; i++)
        source[i] = i + 1;
    for (uint64_t i = 0; i < size; i++) {
        uint64_t to;
        uint64_t from;
        locate(copy, i, &to, &from);
        expected[to] = source[from];
    }

    copy->destination = (uintptr_t)actual;
    copy->source = (uintptr_t)source;
    struct region whole = region_of_copy(copy);
    for (uint64_t done = 0; done < size;) {
        Xpud__Region storage;
        struct region box = region_cut(&whole, done, most_bytes);
        Xpud__Copy sent = region_to_copy(&box, &storage);
        if (region_bytes(&box) > most_bytes || !region_check(&sent, &failure))
            return false;
        box = region_of_copy(&sent);
        region_move(&box);
        done += region_bytes(&box);
    }
    return memcmp(actual, expected, SPAN) == 0;
}

START_TEST(pieces_of_any_size_make_up_the_whole)
{
    unsigned wrong = 0;
    for (unsigned shape = 0; shape < SHAPES; shape++) {
        Xpud__Copy copy = make_shape(shape);
        for (unsigned most_bytes = 1; most_bytes <= SIDE * SIDE * SIDE; most_bytes++)
            wrong += !pieces_move_it_all(&copy, most_bytes);
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(bad_pitches_and_sizes_are_named)
{
    Xpud__Copy copy = {.size = 8, .region = &given};
    given = (Xpud__Region){.rows = 4, .slices = 2, .source_row_pitch = 7};
    assert_fails(region_check(&copy, &failure), INVALID_ARGUMENT, "source's row pitch of 7");
    given = (Xpud__Region){.rows = 4, .slices = 2, .destination_slice_pitch = 31};
    assert_fails(region_check(&copy, &failure), INVALID_ARGUMENT, "destination's slice pitch");
    given = (Xpud__Region){.rows = 1ULL << 61, .slices = 1};
    assert_fails(region_check(&copy, &failure), INVALID_ARGUMENT, "64 bits");
    given = (Xpud__Region){.rows = 1, .slices = 2, .source_slice_pitch = 1ULL << 63};
    assert_fails(region_check(&copy, &failure), INVALID_ARGUMENT, "64 bits");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("region");
    TCase *tcase = test_case(suite, "region");
    tcase_add_test(tcase, an_overlap_is_never_missed_and_with_equal_pitches_never_imagined);
    tcase_add_test(tcase, pieces_of_any_size_make_up_the_whole);
    tcase_add_test(tcase, bad_pitches_and_sizes_are_named);
    return suite;
}
