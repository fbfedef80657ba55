/*
 * The policy of turns, on a simulated clock and device. The device divides its time evenly among
 * the tenants that have a job on it, and what each really got is counted apart from the policy.
 */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/supervisor/turns/policy.h"

#define STEP_NS (25 * NS_PER_US)
#define MAX_TENANTS 5
#define ENDLESS_NS (3600 * NS_PER_S)

struct workload {
    uint32_t weight;
    uint64_t job_ns;    /* 0 for a tenant that has no work */
    uint64_t pause_ns;  /* between one job's end and the next one's submission */
    uint32_t width;     /* 0 for the whole device */
    double cap_percent; /* 0 for none */
    bool is_urgent;
    bool lies; /* it says for ever that it has a job on the device, which it has not */
};

struct simulated {
    struct workload work;
    struct turn_account account;
    double left_ns; /* of its job on the device */
    uint64_t started_ns;
    uint64_t ended_ns;
    double share; /* of the device, in the last run; during it, the nanoseconds so far */
    uint64_t longest_wait_ns; /* from a job's submission to its start */
};

static struct simulated tenants[MAX_TENANTS];
static struct turn_policy policy;
static uint64_t now_ns;
static uint64_t due_ns;
static uint64_t decisions;

static void begin(void)
{
    memset(tenants, 0, sizeof tenants);
    policy = (struct turn_policy){0};
    list_init(&policy.accounts);
    now_ns = NS_PER_S;
    due_ns = 0;
}

static struct simulated *add(struct workload work)
{
    struct simulated *tenant = &tenants[list_length(&policy.accounts)];
    work.width = work.width ? work.width : TURN_WHOLE_DEVICE;
    tenant->work = work;
    tenant->ended_ns = now_ns;
    tenant->account.rules = (struct turn_rules){
        work.weight, work.cap_percent > 0 ? work.cap_percent : 100, work.is_urgent};
    list_append(&policy.accounts, &tenant->account.link);
    due_ns = 0;
    return tenant;
}

/* Starts the tenant's next job if it may, and returns whether the policy must hear of its claim. */
static bool submit_and_claim(struct simulated *tenant)
{
    const struct workload *work = &tenant->work;
    struct turn_account *account = &tenant->account;
    const uint64_t submitted_ns = tenant->ended_ns + work->pause_ns;
    const bool has_job = work->job_ns && now_ns >= submitted_ns;
    if (has_job && tenant->left_ns <= 0 && work->job_ns < account->longest_job_ns) {
        tenant->left_ns = (double)work->job_ns;
        tenant->started_ns = now_ns;
        tenant->longest_wait_ns = MAX(tenant->longest_wait_ns, now_ns - submitted_ns);
    }
    const bool is_running = tenant->left_ns > 0;
    const bool lingers = tenant->started_ns && now_ns < tenant->ended_ns + TURN_LINGER_NS;
    const struct turn_demand old = account->demand;
    account->demand = (struct turn_demand){
        .width = has_job || is_running || lingers || work->lies ? work->width : 0,
        .oldest_job_ns = is_running ? now_ns - tenant->started_ns : 0,
    };
    account->demand.is_using = account->demand.width && (is_running || work->lies ||
                                                         account->longest_job_ns == TURN_ANY_JOB);
    return old.width != account->demand.width || (old.is_using && !account->demand.is_using);
}

static void advance_device(void)
{
    double width = 0;
    for (const struct simulated *each = tenants; each < tenants + MAX_TENANTS; each++)
        width += each->left_ns > 0 ? each->work.width : 0;
    now_ns += STEP_NS;
    for (struct simulated *each = tenants; each < tenants + MAX_TENANTS; each++) {
        if (each->left_ns <= 0)
            continue;
        double progress_ns = STEP_NS * fmin(TURN_WHOLE_DEVICE / width, 1);
        each->share += progress_ns * each->work.width / TURN_WHOLE_DEVICE;
        each->left_ns -= progress_ns;
        if (each->left_ns <= 0)
            each->ended_ns = now_ns;
    }
}

/* Runs for so long, and leaves the figures of that time alone. */
static void run(uint64_t duration_ns)
{
    decisions = 0;
    for (size_t i = 0; i < MAX_TENANTS; i++) {
        tenants[i].share = 0;
        tenants[i].longest_wait_ns = 0;
    }
    for (uint64_t until_ns = now_ns + duration_ns; now_ns < until_ns; advance_device()) {
        bool is_due = now_ns >= due_ns;
        list_for_each (tenant, &policy.accounts, struct simulated, account.link)
            is_due |= submit_and_claim(tenant);
        if (is_due) {
            due_ns = turn_policy_decide(&policy, now_ns);
            decisions++;
        }
    }
    for (size_t i = 0; i < MAX_TENANTS; i++)
        tenants[i].share /= (double)duration_ns;
}

#define assert_share(tenant, wanted) ck_assert_double_eq_tol((tenant)->share, wanted, 0.012)

static const uint64_t job_lengths_ns[][2] = {
    {50 * NS_PER_US, 5 * NS_PER_MS}, {5 * NS_PER_MS, 50 * NS_PER_US},  {NS_PER_MS, 100 * NS_PER_MS},
    {100 * NS_PER_MS, NS_PER_MS},    {5 * NS_PER_MS, 500 * NS_PER_MS}, {NS_PER_MS, NS_PER_MS},
};

START_TEST(weights_of_three_and_one_hold_however_long_the_jobs_are)
{
    struct simulated *heavy = add((struct workload){.weight = 3, .job_ns = job_lengths_ns[_i][0]});
    struct simulated *light = add((struct workload){.weight = 1, .job_ns = job_lengths_ns[_i][1]});
    run(NS_PER_S + 100 * MAX(job_lengths_ns[_i][0], job_lengths_ns[_i][1]));
    ck_assert_double_eq_tol(heavy->share / light->share, 3, 0.2);
    ck_assert_double_ge(heavy->share + light->share, 0.99);

    const struct turn_totals *totals = &heavy->account.totals;
    ck_assert_double_eq_tol((double)totals->owed_ns / (double)totals->competed_ns, 0.75, 0.001);
    assert_share(heavy, (double)totals->got_ns / (double)totals->competed_ns);
}
END_TEST

START_TEST(any_busy_tenants_get_their_weights)
{
    unsigned seed = (unsigned)_i;
    size_t count = 2 + (size_t)rand_r(&seed) % (MAX_TENANTS - 1);
    double total_weight = 0;
    for (size_t i = 0; i < count; i++) {
        struct workload work = {.weight = 1 + (uint32_t)rand_r(&seed) % 9};
        work.job_ns = STEP_NS << rand_r(&seed) % 11;
        work.is_urgent = rand_r(&seed) % 4 == 0;
        total_weight += add(work)->work.weight;
    }
    run(5 * NS_PER_S);
    for (size_t i = 0; i < count; i++)
        assert_share(&tenants[i], tenants[i].work.weight / total_weight);
}
END_TEST

START_TEST(a_tenant_alone_never_waits_and_needs_no_decision)
{
    add((struct workload){.weight = 100});
    struct simulated *busy = add((struct workload){.weight = 1, .job_ns = 50 * NS_PER_US});
    run(NS_PER_MS);
    run(NS_PER_S);
    ck_assert_double_eq(busy->share, 1);
    ck_assert_uint_eq(decisions, 0);
}
END_TEST

START_TEST(an_idle_tenant_saves_nothing_up)
{
    struct simulated *late = add((struct workload){.weight = 1});
    struct simulated *early = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    run(2 * NS_PER_S);
    late->work.job_ns = NS_PER_MS;
    run(NS_PER_S);
    assert_share(early, 0.5);
    ck_assert_uint_le(early->longest_wait_ns, 2 * TURN_NS + NS_PER_MS);
}
END_TEST

START_TEST(a_short_pause_of_the_creditor_does_not_cancel_a_debt)
{
    struct simulated *creditor = add((struct workload){.weight = 100, .job_ns = NS_PER_MS});
    struct simulated *debtor = add((struct workload){.weight = 100, .job_ns = 150 * NS_PER_MS});
    run(160 * NS_PER_MS);
    debtor->work.job_ns = NS_PER_MS;
    creditor->work.job_ns = 0;
    run(3 * NS_PER_MS);
    creditor->work.job_ns = NS_PER_MS;
    run(100 * NS_PER_MS);
    ck_assert_double_ge(creditor->share, 0.9);
}
END_TEST

START_TEST(a_tenant_that_thinks_between_jobs_still_holds_the_device_for_most_of_its_share)
{
    add((struct workload){.weight = 3, .job_ns = NS_PER_MS, .pause_ns = 500 * NS_PER_US});
    struct simulated *flood = add((struct workload){.weight = 1, .job_ns = 10 * NS_PER_MS});
    run(5 * NS_PER_S);
    ck_assert(flood->share >= 0.25 && flood->share < 0.33);
}
END_TEST

START_TEST(an_occasional_job_starts_at_once_beside_long_ones)
{
    struct simulated *flood = add((struct workload){.weight = 1, .job_ns = 100 * NS_PER_MS});
    struct simulated *light =
        add((struct workload){.weight = 1, .job_ns = 50 * NS_PER_US, .pause_ns = 7 * NS_PER_MS});
    run(2 * NS_PER_S);
    ck_assert_double_gt(light->share, 0.006);
    ck_assert_uint_eq(light->longest_wait_ns, 0);
    ck_assert_double_gt(flood->share, 0.98);
}
END_TEST

/* Only an urgent tenant takes the turn, so that the flood starts nothing behind its job. */
START_TEST(an_urgent_tenant_ends_the_present_turn)
{
    struct simulated *flood = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    struct simulated *other = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    struct simulated *waking = add((struct workload){.weight = 1, .is_urgent = _i});
    run(102 * NS_PER_MS);
    waking->work.job_ns = 50 * NS_PER_US;
    run(2 * STEP_NS);
    ck_assert_int_eq(waking->account.longest_job_ns == TURN_ANY_JOB, _i);
    ck_assert_int_eq(flood->account.longest_job_ns || other->account.longest_job_ns, !_i);
}
END_TEST

START_TEST(a_light_urgent_tenant_runs_up_no_debt)
{
    add((struct workload){.weight = 1, .job_ns = 100 * NS_PER_US});
    struct simulated *urgent = add((struct workload){
        .weight = 1, .job_ns = 300 * NS_PER_US, .pause_ns = 2 * NS_PER_MS, .is_urgent = true});
    run(2 * NS_PER_S);
    ck_assert_uint_eq(urgent->longest_wait_ns, 0);
}
END_TEST

START_TEST(an_urgent_tenant_gains_no_share_by_pausing)
{
    struct simulated *flood = add((struct workload){.weight = 3, .job_ns = NS_PER_MS});
    add((struct workload){
        .weight = 1, .job_ns = 8 * NS_PER_MS, .pause_ns = 300 * NS_PER_US, .is_urgent = true});
    run(5 * NS_PER_S);
    assert_share(flood, 0.75);
}
END_TEST

START_TEST(a_cap_holds_alone_and_in_company)
{
    struct simulated *capped =
        add((struct workload){.weight = 9, .job_ns = job_lengths_ns[_i][0], .cap_percent = 20});
    run(NS_PER_S);
    run(10 * NS_PER_S);
    assert_share(capped, 0.2);
    struct simulated *other = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    run(10 * NS_PER_S);
    assert_share(capped, 0.2);
    assert_share(other, 0.8);
}
END_TEST

START_TEST(a_liar_wastes_no_more_than_its_share)
{
    add((struct workload){.weight = 1, .lies = true});
    struct simulated *honest = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    run(5 * NS_PER_S);
    ck_assert_double_ge(honest->share, 0.5);
    ck_assert_uint_le(honest->longest_wait_ns, TURN_PATIENCE_NS + 3 * TURN_NS);
}
END_TEST

START_TEST(an_endless_job_stops_neither_a_neighbour_nor_its_own_tenants_short_jobs)
{
    struct simulated *stuck = add((struct workload){.weight = 1, .job_ns = ENDLESS_NS});
    struct simulated *other = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    run(NS_PER_S);
    run(3 * NS_PER_S);
    assert_share(other, 0.5);
    ck_assert_uint_gt(stuck->account.longest_job_ns, TURN_UNKNOWN_JOB_NS);
}
END_TEST

START_TEST(narrow_work_runs_side_by_side)
{
    const struct workload narrow = {
        .weight = 1, .job_ns = NS_PER_MS, .width = TURN_WHOLE_DEVICE / 16};
    struct simulated *first = add(narrow);
    struct simulated *second = add(narrow);
    run(NS_PER_S);
    ck_assert_uint_le(first->longest_wait_ns + second->longest_wait_ns, 2 * STEP_NS);

    struct simulated *wide = add((struct workload){.weight = 1, .job_ns = NS_PER_MS});
    run(2 * NS_PER_S);
    ck_assert_double_gt(first->share, 0.8 / 16);
    ck_assert_double_gt(wide->share, 0.87);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("turn policy");
    TCase *tests = test_case(suite, "simulated");
    tcase_add_checked_fixture(tests, begin, NULL);
    tcase_add_loop_test(tests, weights_of_three_and_one_hold_however_long_the_jobs_are, 0,
                        LENGTH(job_lengths_ns));
    tcase_add_loop_test(tests, any_busy_tenants_get_their_weights, 0, 20);
    tcase_add_test(tests, a_tenant_alone_never_waits_and_needs_no_decision);
    tcase_add_test(tests, an_idle_tenant_saves_nothing_up);
    tcase_add_test(tests, a_short_pause_of_the_creditor_does_not_cancel_a_debt);
    tcase_add_test(tests,
                   a_tenant_that_thinks_between_jobs_still_holds_the_device_for_most_of_its_share);
    tcase_add_test(tests, an_occasional_job_starts_at_once_beside_long_ones);
    tcase_add_loop_test(tests, an_urgent_tenant_ends_the_present_turn, 0, 2);
    tcase_add_test(tests, a_light_urgent_tenant_runs_up_no_debt);
    tcase_add_test(tests, an_urgent_tenant_gains_no_share_by_pausing);
    tcase_add_loop_test(tests, a_cap_holds_alone_and_in_company, 0, 4);
    tcase_add_test(tests, a_liar_wastes_no_more_than_its_share);
    tcase_add_test(tests, an_endless_job_stops_neither_a_neighbour_nor_its_own_tenants_short_jobs);
    tcase_add_test(tests, narrow_work_runs_side_by_side);
    return suite;
}
