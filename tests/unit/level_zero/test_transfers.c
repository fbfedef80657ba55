/*
 * The values that xpud's own fill and copy kernels write, on the CPU driver posing as an Arc. The
 * large slab is sparse, and only a few MiB of it are touched.
 */
#include <stdlib.h>

#include "proto/job/region.h"
#include "tests/unit/level_zero/rig.h"

#define WINDOW_BYTES (64U << 10)
#define ROUNDS 100

static uint8_t *slab;

static void start(void)
{
    spy.poses_as_arc = true;
    rig_load("cpu");
    rig_open(0);
    slab = address_to_pointer(rig_import(5 * GIB)->address);
}

static uint64_t below(uint64_t limit)
{
    static unsigned seed = 1;
    return (uint64_t)rand_r(&seed) % limit;
}

static void scramble(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)below(256);
}

static void copy(const Xpud__Copy *job)
{
    rig_submit(&(struct backend_job){JOB_KIND_COPY, .copy = job}, 1, XPUD__TIMING__TIMING_JOBS);
    rig_finish();
}

/* Half of the rounds keep to whole words, which take the kernels' other path. */
static uint64_t unit_of(int round)
{
    return round % 2 ? 1 : 4;
}

static void check_fills(void)
{
    static uint8_t expected[WINDOW_BYTES];
    uint8_t *window = slab + 4 * GIB + GIB / 2;
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t pattern[LIMIT_PATTERN_BYTES];
        size_t width = 1U << below(8);
        uint64_t offset = below(256) * unit_of(round);
        uint64_t size = (1 + below(round % 3 ? 40 : 400)) * width;
        scramble(pattern, width);
        for (uint64_t i = 0; i < size; i++)
            expected[offset + i] = pattern[i % width];
        rig_fill((uintptr_t)window + offset, size, pattern, width);
        rig_finish();
        ck_assert_msg(memcmp(window, expected, WINDOW_BYTES) == 0, "fill %d is wrong", round);
    }
}

static void check_regions(void)
{
    static uint8_t expected[WINDOW_BYTES];
    uint8_t *to = slab + 4 * GIB - WINDOW_BYTES / 8;
    uint8_t *from = slab + 5 * GIB - WINDOW_BYTES;
    scramble(from, WINDOW_BYTES);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t unit = unit_of(round);
        uint64_t size = (1 + below(60)) * unit;
        Xpud__Region shape = {.rows = 1 + below(40), .slices = 1 + below(4)};
        shape.destination_row_pitch = size + below(3) * unit;
        shape.source_row_pitch = size + below(3) * unit;
        shape.destination_slice_pitch = shape.destination_row_pitch * shape.rows + below(3) * unit;
        shape.source_slice_pitch = shape.source_row_pitch * shape.rows + below(3) * unit;
        uint64_t offset = below(64) * unit;
        Xpud__Copy job = {.destination = (uintptr_t)expected + offset,
                          .source = (uintptr_t)from + below(64) * unit,
                          .size = size,
                          .region = &shape};
        struct region region = region_of_copy(&job);
        region_move(&region);
        job.destination = (uintptr_t)to + offset;
        copy(&job);
        ck_assert_msg(memcmp(to, expected, WINDOW_BYTES) == 0, "copy %d is wrong", round);
    }
}

static void check_pitches_over_4_gib(void)
{
    Xpud__Region shape = {.rows = 2, .slices = 1, .destination_row_pitch = 4 * GIB + MIB};
    memcpy(slab + GIB, "nearfar!", sizeof "nearfar!");
    copy(&(Xpud__Copy){.destination = (uintptr_t)slab,
                       .source = (uintptr_t)slab + GIB,
                       .size = 4,
                       .region = &shape});
    ck_assert_str_eq((char *)slab, "near");
    ck_assert_str_eq((char *)slab + 4 * GIB + MIB, "far!");
}

/* One launch covers 16 MiB at a stride. */
static void check_several_strides(void)
{
    const uint64_t size = 17 * MIB + 8;
    uint8_t *filled = slab + 4 * GIB + 100 * MIB;
    uint8_t *copied = slab + 2 * GIB;
    rig_fill((uintptr_t)filled, size, "01234567", 8);
    rig_finish();
    copy(
        &(Xpud__Copy){.destination = (uintptr_t)copied, .source = (uintptr_t)filled, .size = size});
    ck_assert_mem_eq(copied, "01234567", 8);
    ck_assert(memcmp(copied, copied + 8, size - 8) == 0);
    ck_assert(filled[size] == 0 && copied[size] == 0);
}

/* The CPU driver's device memory is the process's own, so the test can look at the padding. */
static void check_zeroing(void)
{
    struct failure failure;
    spy.misaligns_device_memory = true;
    struct backend_memory *memory = rig_create(2 * MIB);
    uint8_t *start = (uint8_t *)address_to_pointer(memory->address) - 2 * MIB + (64 << 10);
    memset(start, 0xff, 4 * MIB);
    assert_succeeds(rig.backend->memory_zero(rig.device, memory, &failure));
    ck_assert(start[0] == 0 && memcmp(start, start + 1, 4 * MIB - 1) == 0);
}

/* The checks share one test, because building the kernels takes most of the time. */
START_TEST(fills_copies_and_zeroing_are_right_beside_and_past_4_gib)
{
    spy.lacks_copy_engine = true;
    spy.ignores_event_reuse = true;
    start();
    check_fills();
    check_regions();
    check_pitches_over_4_gib();
    check_several_strides();
    check_zeroing();
    ck_assert_uint_eq(spy.fills, 0);
}
END_TEST

/* The tests on Intel's driver need this variable themselves. */
START_TEST(the_driver_is_made_to_read_its_debug_keys)
{
    rig_set("NEOReadDebugKeys", "0");
    rig_set("XPUD_CPU_HOST_IMPORT", "flag");
    spy.pools_host_memory = true;
    rig_load("cpu");
    ck_assert(rig.devices[0]->uses_host_memory);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero transfers");
    TCase *tcase = rig_case(suite, "posing as Intel's");
    tcase_add_test(tcase, fills_copies_and_zeroing_are_right_beside_and_past_4_gib);
    tcase_add_test(tcase, the_driver_is_made_to_read_its_debug_keys);
    return suite;
}
