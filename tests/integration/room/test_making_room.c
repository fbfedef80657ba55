/* Tenants whose device memory does not fit together. The policy's own tests simulate the clock. */
#include <stdio.h>

#include "tests/harness/patterned.h"
#include "tests/harness/server.h"

#include "client/link/link.h"

#define MIB (1ULL << 20)
#define OWNER_UID 54340
#define NEWCOMER_UID 54341

/* Of PATTERNED_BLOCKS that would fill the device. */
#define BLOCKS 10

#define SOON "move_idle_after = 1ms\n"

static struct patterned owner;
static struct patterned newcomer;
static size_t block_bytes;

static double metric_of(uid_t uid, const char *name)
{
    char label[32];
    snprintf(label, sizeof label, "tenant=\"%u\"", uid);
    return daemon_metric(&server, name, label);
}

static void open_as(struct patterned *client, uid_t uid)
{
    xpud_connection *connection;
    assert_ok(server_connect_as(uid, &connection));
    patterned_open(client, connection, false);
}

/* The reserve makes a GPU small. */
static void start(const char *settings)
{
    char config[256];
    snprintf(config, sizeof config, "[daemon]\n%s%s", settings,
             test_device_is_cpu() ? "" : "reserve = 95%\nhost_memory = 100%\n");
    server_start(config);
    server_open_to_others();
    open_as(&owner, OWNER_UID);
    open_as(&newcomer, NEWCOMER_UID);
    uint64_t usable = xpud_context_device(owner.session.context)->properties->global_mem_size;
    block_bytes = usable / PATTERNED_BLOCKS / (2 * MIB) * (2 * MIB);
    assert_ok(patterned_add(&owner, BLOCKS, block_bytes));
    patterned_check(&owner);
}

static void stop(void)
{
    patterned_close(&owner);
    patterned_close(&newcomer);
    server_stop();
}

/* Allocations are refused until the owner counts as idle. */
static void displace_owner(void)
{
    wait_until(patterned_add(&newcomer, BLOCKS - newcomer.count, block_bytes) == XPUD_OK);
    patterned_check(&newcomer);
}

static bool ask_as(uid_t uid, Xpud__Request__BodyCase verb, uid_t tenant, struct failure *failure)
{
    char name[16];
    snprintf(name, sizeof name, "%u", tenant);
    Xpud__Suspension suspension = XPUD__SUSPENSION__INIT;
    suspension.tenant = name;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = verb;
    request.suspend = &suspension;
    ck_assert_int_eq(seteuid(uid), 0);
    struct link *link = link_open(server.socket.text, failure);
    ck_assert_int_eq(seteuid(0), 0);
    bool done = link && link_tell(link, &request, failure);
    link_close(link);
    return done;
}

#define SUSPEND(uid, tenant) ask_as(uid, XPUD__REQUEST__BODY_SUSPEND, tenant, &failure)
#define RESUME(uid, tenant) ask_as(uid, XPUD__REQUEST__BODY_RESUME, tenant, &failure)

START_TEST(two_tenants_use_the_device_in_turn)
{
    start(SOON);
    displace_owner();
    double moved = metric_of(OWNER_UID, "xpud_memory_moved_bytes");
    ck_assert(moved > 0 && moved < (double)(BLOCKS * block_bytes));
    assert_contains(daemon_log(&server), "moved to the host, to make room");
    patterned_check(&owner);
    ck_assert_double_gt(metric_of(NEWCOMER_UID, "xpud_memory_moved_bytes"), 0);
    patterned_check(&newcomer);

    /* With room for it, the owner returns at nobody's cost, and an allocation brings it back. */
    patterned_close(&newcomer);
    assert_ok(patterned_add(&owner, 1, block_bytes));
    ck_assert_double_eq(daemon_metric(&server, "xpud_memory_moved_bytes", ""), 0);
    patterned_check(&owner);
    stop();
}
END_TEST

START_TEST(the_owner_returns_although_the_newcomer_is_never_idle)
{
    start(SOON);
    displace_owner();
    struct held_kernel hold = hold_start(&newcomer.session, newcomer.session.queue);
    patterned_submit(&owner);
    /* Each kernel is released only once the next is submitted, unless a pause holds that back. */
    while (xpud_queue_wait(owner.session.queue, 0) == XPUD_ERROR_NOT_READY) {
        uint32_t *flags = session_alloc(&newcomer.session, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
        flags[0] = flags[1] = 0;
        struct held_kernel next = {flags, session_launch(&newcomer.session, newcomer.session.queue,
                                                         "hold", ARGS(xpud_arg_pointer(flags)))};
        hold_release(&hold);
        hold = next;
        wait_until(hold.flags[1] == 1);
    }
    hold_release(&hold);
    patterned_wait(&owner);
    patterned_check(&newcomer);
    stop();
}
END_TEST

START_TEST(a_tenant_that_is_not_long_idle_stays)
{
    start("");
    assert_status(patterned_add(&newcomer, BLOCKS, block_bytes), XPUD_ERROR_OUT_OF_MEMORY,
                  "other tenants hold");
    ck_assert_double_eq(metric_of(OWNER_UID, "xpud_memory_moved_out_bytes_total"), 0);
    stop();
}
END_TEST

START_TEST(a_long_kernel_is_not_idleness)
{
    start(SOON);
    struct held_kernel hold = hold_start(&owner.session, owner.session.queue);
    /* It would count as idle well within this time, so no slowness can fail the test. */
    for (uint64_t until_ns = monotonic_ns() + 400 * NS_PER_MS; monotonic_ns() < until_ns;
         test_pause())
        ck_assert_int_eq(patterned_add(&newcomer, BLOCKS - newcomer.count, block_bytes),
                         XPUD_ERROR_OUT_OF_MEMORY);
    ck_assert_double_eq(metric_of(OWNER_UID, "xpud_memory_moved_out_bytes_total"), 0);
    hold_release(&hold);
    displace_owner();
    stop();
}
END_TEST

/* The host could take what would leave, but not a swap as well. */
START_TEST(nobody_is_displaced_who_could_not_return)
{
    start(SOON "host_memory = 20M\nreserve = 0\n");
    block_bytes = 8 * MIB;
    xpud_status status;
    wait_until((status = patterned_add(&newcomer, BLOCKS - newcomer.count, block_bytes)) ==
                   XPUD_OK ||
               strstr(xpud_last_error(), "idle tenants cannot make room"));
    assert_status(status, XPUD_ERROR_OUT_OF_MEMORY, "host_memory has");
    ck_assert_double_eq(metric_of(OWNER_UID, "xpud_memory_moved_out_bytes_total"), 0);
    stop();
}
END_TEST

START_TEST(host_allocations_leave_the_way_back_free)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    start(SOON "host_memory = 64M\n");
    displace_owner();
    while (xpud_alloc_with(newcomer.session.context, XPUD_MEMORY_HOST, 2 * MIB, &own_slab,
                           &(void *){0}) == XPUD_OK)
        continue;
    assert_contains(xpud_last_error(), "for moving device memory");
    patterned_check(&owner);
    patterned_check(&newcomer);
    stop();
}
END_TEST

START_TEST(resuming_on_a_full_device_fails_and_loses_nothing)
{
    struct failure failure;
    start("");
    assert_succeeds(SUSPEND(OWNER_UID, OWNER_UID));
    assert_ok(patterned_add(&newcomer, BLOCKS, block_bytes));
    patterned_submit(&owner);
    assert_fails(RESUME(OWNER_UID, OWNER_UID), OUT_OF_MEMORY, "stay on the host");
    ck_assert_double_eq(metric_of(OWNER_UID, "xpud_suspended"), 1);
    patterned_check(&newcomer);
    assert_succeeds(SUSPEND(NEWCOMER_UID, NEWCOMER_UID));
    assert_succeeds(RESUME(OWNER_UID, OWNER_UID));
    patterned_wait(&owner);
    stop();
}
END_TEST

START_TEST(only_an_administrator_suspends_others_or_undoes_that)
{
    struct failure failure;
    start("");
    assert_fails(SUSPEND(NEWCOMER_UID, OWNER_UID), DENIED, "only an administrator");
    assert_fails(SUSPEND(0, 1), NOT_FOUND, "no tenant '1'");
    assert_succeeds(SUSPEND(0, OWNER_UID));
    assert_succeeds(SUSPEND(OWNER_UID, OWNER_UID));
    assert_fails(RESUME(NEWCOMER_UID, OWNER_UID), DENIED, "only an administrator");
    assert_fails(RESUME(OWNER_UID, OWNER_UID), DENIED, "an administrator has suspended");
    assert_succeeds(RESUME(0, OWNER_UID));
    patterned_check(&owner);
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("making_room");
    if (test_skip_without_other_users("several tenants"))
        return suite;
    patterned_imitate_gpu();
    TCase *tcase = test_case(suite, "turns");
    tcase_add_test(tcase, two_tenants_use_the_device_in_turn);
    tcase_add_test(tcase, the_owner_returns_although_the_newcomer_is_never_idle);

    tcase = test_case(suite, "refusals");
    tcase_add_test(tcase, a_tenant_that_is_not_long_idle_stays);
    tcase_add_test(tcase, a_long_kernel_is_not_idleness);
    tcase_add_test(tcase, resuming_on_a_full_device_fails_and_loses_nothing);
    tcase_add_test(tcase, only_an_administrator_suspends_others_or_undoes_that);
    if (test_device_is_cpu()) {
        tcase_add_test(tcase, nobody_is_displaced_who_could_not_return);
        tcase_add_test(tcase, host_allocations_leave_the_way_back_free);
    }
    return suite;
}
