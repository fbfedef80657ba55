/* How much of a memory a tenant may hold, and how much RAM there is. */
#include "tests/support/test.h"

#include "daemon/supervisor/memory/allowance.h"
#include "daemon/supervisor/memory/host_memory.h"
#include "proto/base/file.h"
#include "proto/base/util.h"

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

static const uint64_t gpu_sizes[] = {2 * GIB, 8 * GIB, 24 * GIB, 80 * GIB, 141 * GIB};

static struct memory_supply gpu_of(uint64_t size)
{
    return (struct memory_supply){size, allowance_default_reserve(size),
                                  allowance_gpu_context(size), 0};
}

START_TEST(a_lone_user_gets_nine_tenths_of_any_gpu)
{
    const struct memory_supply gpu = gpu_of(gpu_sizes[_i]);
    ck_assert_uint_ge(allowance_of(&gpu), gpu.size / 10 * 9);
    ck_assert_uint_le(allowance_of(&gpu) + 3 * gpu.gpu_contexts, gpu.size);
}
END_TEST

START_TEST(greedy_tenants_leave_a_large_gpu_room_for_a_fifth_ones_context)
{
    const uint64_t real_context = 526 * MIB;
    struct memory_supply gpu = gpu_of(80 * GIB);
    for (uint64_t tenants = 1; tenants <= 5; tenants++) {
        gpu.gpu_contexts = tenants * allowance_gpu_context(gpu.size);
        ck_assert_uint_ge(allowance_of(&gpu), 256 * MIB);
        gpu.others += allowance_of(&gpu);
        ck_assert_uint_le(gpu.others + (tenants + 1) * real_context, gpu.size);
    }
}
END_TEST

START_TEST(no_allowance_exceeds_what_is_left)
{
    struct memory_supply host = {.size = 12 * GIB, .reserve = allowance_default_reserve(12 * GIB)};
    size_t tenants = 0;
    for (; allowance_of(&host) > 0; tenants++)
        host.others += allowance_of(&host);
    ck_assert_uint_eq(host.others, host.size);
    ck_assert_uint_ge(tenants, 25);
}
END_TEST

static uint64_t limit_for(const char *membership)
{
    return host_memory_cgroup_limit(test_write_text("cgroup", membership).text,
                                    test_scratch_path("mount").text);
}

START_TEST(the_lowest_limit_of_a_cgroup_and_its_parents_counts)
{
    struct failure failure;
    assert_succeeds(file_make_folders(test_scratch_path("mount/a.slice/b.service").text, &failure));
    assert_succeeds(file_make_folders(test_scratch_path("mount/memory").text, &failure));
    test_write_text("mount/a.slice/b.service/memory.max", "max\n");
    ck_assert_uint_eq(limit_for("0::/a.slice/b.service\n"), UINT64_MAX);
    test_write_text("mount/a.slice/memory.max", "5000\n");
    ck_assert_uint_eq(limit_for("0::/a.slice/b.service\n"), 5000);
    test_write_text("mount/a.slice/b.service/memory.max", "4000\n");
    ck_assert_uint_eq(limit_for("0::/a.slice/b.service\n"), 4000);
    ck_assert_uint_eq(limit_for("0::/\n"), UINT64_MAX);

    /* A container of version 1 has its own cgroup mounted, and is told the host's path. */
    test_write_text("mount/memory/memory.limit_in_bytes", "3000\n");
    ck_assert_uint_eq(limit_for("5:cpu:/x\n4:memory:/docker/abc\n0::/\n"), 3000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("allowance");
    TCase *tcase = test_case(suite, "allowance");
    tcase_add_loop_test(tcase, a_lone_user_gets_nine_tenths_of_any_gpu, 0, LENGTH(gpu_sizes));
    tcase_add_test(tcase, greedy_tenants_leave_a_large_gpu_room_for_a_fifth_ones_context);
    tcase_add_test(tcase, no_allowance_exceeds_what_is_left);
    tcase_add_test(tcase, the_lowest_limit_of_a_cgroup_and_its_parents_counts);
    return suite;
}
