/* Which recordings a worker builds again, and what it replays after taking over from another. */
#include <uv.h>

#include "proto/base/util.h"
#include "tests/support/test.h"
#include "tests/unit/worker/rig.h"

static uint64_t replays_sent;

static void send_step(struct rig_step step)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    rig_send(packed, rig_pack_step(step, packed));
}

static void send_replay(uint32_t recording)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    rig_send(packed, rig_pack_replay(recording, packed));
    replays_sent++;
}

static struct rig_step launch(enum fake_resource module, uint64_t pointer, uint32_t value)
{
    return (struct rig_step){
        .kind = JOB_KIND_KERNEL, .module = module, .address = pointer, .size = 1, .value = value};
}

static void assert_all_succeed(void)
{
    fake_device.is_busy = false;
    rig_run();
    ck_assert_uint_eq(completion_count(rig_completion_page()), replays_sent);
}

static void assert_last_is_refused(Xpud__Code code)
{
    struct failure failure;
    fake_device.is_busy = false;
    rig_run();
    ck_assert_uint_eq(completion_count(rig_completion_page()), replays_sent - 1);
    ck_assert(completion_get_failure(rig_completion_page(), &failure));
    ck_assert_str_eq(code_name(failure.code), code_name(code));
}

/* Opens the rig, and replays a recording of one step. */
static void start_with(struct rig_step step)
{
    rig_open(&fake_backends[0]);
    replays_sent = 0;
    send_step(step);
    send_replay(0);
    assert_all_succeed();
}

#define BIT(resource) (1U << (resource))

/* Loses each resource in turn. `named` has a bit for each whose loss must refuse the replay. */
static void assert_depends_on(struct rig_step step, unsigned named)
{
    for (unsigned lost = 0; lost < FAKE_RESOURCE_COUNT; lost++) {
        start_with(step);
        rig_revoke(lost);
        ck_assert(!rig_is_in_use(lost) && !fake_recordings_hold(lost));
        send_replay(0);
        if (named & BIT(lost)) {
            assert_last_is_refused(lost < FAKE_SLAB_COUNT ? XPUD__CODE__BAD_POINTER
                                                          : XPUD__CODE__NOT_FOUND);
        } else {
            assert_all_succeed();
            ck_assert_msg(fake_device.recordings_opened == 1, "losing %u cost the recording", lost);
        }
        rig_close();
    }
}

START_TEST(a_recording_goes_only_with_what_its_steps_name)
{
    const uint64_t first = fake_slab_address(FIRST_SLAB);
    const uint64_t distant = fake_slab_address(DISTANT_SLAB);
    assert_depends_on(launch(FIRST_MODULE, first, 0), BIT(FIRST_MODULE) | BIT(FIRST_SLAB));
    assert_depends_on(launch(SECOND_MODULE, 0, 0), BIT(SECOND_MODULE));
    assert_depends_on(launch(MODULE_INSTANCE, distant, 0),
                      BIT(MODULE_INSTANCE) | BIT(DISTANT_SLAB));
    assert_depends_on((struct rig_step){.kind = JOB_KIND_FILL, .address = distant, .size = 8},
                      BIT(DISTANT_SLAB));
    assert_depends_on(
        (struct rig_step){.kind = JOB_KIND_COPY, .address = first, .source = distant, .size = 8},
        BIT(FIRST_SLAB) | BIT(DISTANT_SLAB));
}
END_TEST

START_TEST(other_recordings_of_the_queue_stay)
{
    start_with(launch(FIRST_MODULE, fake_slab_address(FIRST_SLAB), 0));
    struct rig_step other = launch(FIRST_MODULE, fake_slab_address(DISTANT_SLAB), 0);
    other.recording = 1;
    send_step(other);
    send_replay(1);
    assert_all_succeed();
    rig_revoke(FIRST_SLAB);
    ck_assert_uint_eq(fake_count_recordings(), 1);
    send_replay(1);
    assert_all_succeed();
    ck_assert_uint_eq(fake_device.recordings_opened, 2);
    rig_close();
}
END_TEST

START_TEST(a_step_with_nothing_to_do_is_checked_again_too)
{
    start_with(launch(FIRST_MODULE, 0, 0));
    struct rig_step idle = launch(FIRST_MODULE, fake_slab_address(DISTANT_SLAB), 0);
    idle.index = 1;
    idle.size = 0;
    send_step(idle);
    send_replay(0);
    assert_all_succeed();
    rig_revoke(DISTANT_SLAB);
    send_replay(0);
    assert_last_is_refused(XPUD__CODE__BAD_POINTER);
    rig_close();
}
END_TEST

START_TEST(a_step_changed_in_place_holds_its_old_and_its_new_resources)
{
    start_with(launch(FIRST_MODULE, fake_slab_address(FIRST_SLAB), 0));
    send_step(launch(SECOND_MODULE, fake_slab_address(DISTANT_SLAB), 0));
    send_replay(0);
    assert_all_succeed();
    ck_assert_uint_eq(fake_device.recordings_opened, 1);
    const enum fake_resource held[] = {FIRST_MODULE, FIRST_SLAB, SECOND_MODULE, DISTANT_SLAB};
    rig_revoke(held[_i]);
    ck_assert_uint_eq(fake_count_recordings(), 0);
    rig_close();
}
END_TEST

START_TEST(a_pointer_past_a_slab_may_hold_the_next_one)
{
    start_with(launch(FIRST_MODULE, fake_slab_address(SECOND_SLAB), 0));
    rig_revoke(SECOND_SLAB);
    send_replay(0); /* the pointer is still allowed, as the end of the first slab */
    assert_all_succeed();
    rig_grant(SECOND_SLAB);
    rig_revoke(SECOND_SLAB);
    ck_assert(!fake_recordings_hold(SECOND_SLAB));
    rig_close();
}
END_TEST

START_TEST(a_replay_in_flight_keeps_even_a_slab_that_it_does_not_name)
{
    start_with(launch(FIRST_MODULE, fake_slab_address(FIRST_SLAB), 0));
    fake_device.is_busy = true;
    send_replay(0);
    rig_run();
    rig_revoke(DISTANT_SLAB);
    rig_run();
    ck_assert(rig_is_in_use(DISTANT_SLAB));
    assert_all_succeed();
    ck_assert(!rig_is_in_use(DISTANT_SLAB));
    rig_close();
}
END_TEST

/* Returns the digest of what ran. Each replay waits for the device while the next step arrives. */
static uint64_t run_changing_replays(bool replace_workers)
{
    struct rig_step step = launch(FIRST_MODULE, 0, 0);
    step.padding = 4000; /* so that the log is compacted several times */
    start_with(step);
    for (int round = 0; round < 200; round++) {
        fake_device.is_busy = true;
        for (int i = 0; i < 2; i++) {
            step.value++;
            send_step(step);
            send_replay(0);
        }
        rig_run();
        if (replace_workers)
            rig_replace_worker();
        assert_all_succeed();
    }
    ck_assert_uint_lt(rig_step_log_bytes(), 300 << 10);
    rig_close();
    return fake_device.digest;
}

START_TEST(the_next_worker_repeats_a_replay_without_later_changes)
{
    uint64_t undisturbed = run_changing_replays(false);
    ck_assert_uint_eq(run_changing_replays(true), undisturbed);
}
END_TEST

START_TEST(the_next_worker_blames_a_bad_step_on_no_earlier_replay)
{
    struct rig_step step = launch(FIRST_MODULE, 0, 0);
    start_with(step);
    fake_device.is_busy = true;
    send_replay(0);
    step.index = 5;
    send_step(step);
    rig_run();
    rig_replace_worker();
    assert_all_succeed();
    rig_replace_worker();
    send_replay(0);
    assert_last_is_refused(XPUD__CODE__INVALID_ARGUMENT);
    rig_close();
}
END_TEST

Suite *test_suite(void)
{
    /* libuv's first loop opens a pipe for good, which must not count as a test's leak. */
    uv_loop_t loop;
    if (uv_loop_init(&loop) == 0)
        uv_loop_close(&loop);

    Suite *suite = suite_create("worker's recordings");
    TCase *losses = test_case(suite, "losses");
    tcase_add_test(losses, a_recording_goes_only_with_what_its_steps_name);
    tcase_add_test(losses, other_recordings_of_the_queue_stay);
    tcase_add_test(losses, a_step_with_nothing_to_do_is_checked_again_too);
    tcase_add_loop_test(losses, a_step_changed_in_place_holds_its_old_and_its_new_resources, 0, 4);
    tcase_add_test(losses, a_pointer_past_a_slab_may_hold_the_next_one);
    tcase_add_test(losses, a_replay_in_flight_keeps_even_a_slab_that_it_does_not_name);
    TCase *takeover = test_case(suite, "takeover");
    tcase_add_test(takeover, the_next_worker_repeats_a_replay_without_later_changes);
    tcase_add_test(takeover, the_next_worker_blames_a_bad_step_on_no_earlier_replay);
    return suite;
}
