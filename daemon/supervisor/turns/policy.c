#include "daemon/supervisor/turns/policy.h"

#include <math.h>

/* A tenant that has just woken waits for no other's jobs, and if it is urgent for no turn either.
 */
#define FRESH_NS (2 * TURN_NS)

/* How far beyond its share a tenant may be, and still have the turn in advance. */
#define ORDINARY_CREDIT_NS TURN_NS
#define URGENT_CREDIT_NS (4 * TURN_NS)

/*
 * A program may think between jobs. If each pause gave the turn away, it would never get its share.
 * So a tenant that is owed time may pause for this long, and in all no longer than it has worked.
 */
#define LONGEST_PAUSE_NS (2 * NS_PER_MS)

/* A tenant can save up what its cap allows over this long. */
#define CAP_WINDOW_NS (100 * NS_PER_MS)

/*
 * Beside a tenant's overlong job, its jobs may start out of turn if they are this many times
 * shorter. They cannot keep the device for long once that job has ended.
 */
#define SHORTER_BY 4

#define for_each_account(item, policy) \
    list_for_each (item, &(policy)->accounts, struct turn_account, link)

static bool has_turn(const struct turn_account *account)
{
    return account->longest_job_ns == TURN_ANY_JOB;
}

static double cap_of(const struct turn_account *account)
{
    return account->rules.max_share_percent / 100;
}

/* ---- Charging the time that has passed ---- */

static void charge_cap(struct turn_account *account, double elapsed_ns, double used_ns)
{
    double cap = cap_of(account);
    double budget_ns = turn_account_has_cap(account) ? account->budget_ns : CAP_WINDOW_NS;
    account->budget_ns = fmin(budget_ns + elapsed_ns * cap - used_ns, CAP_WINDOW_NS * cap);
    account->is_over_cap = account->budget_ns < (account->is_over_cap ? TURN_NS * cap : 0);
}

/* Tenants that hold the device together divide the time by their widths. */
static void charge_all(struct turn_policy *policy, double elapsed_ns)
{
    double held_width = 0;
    double busy_weight = 0;
    for_each_account (account, policy) {
        held_width += account->holds_device ? account->width : 0;
        busy_weight += account->width ? account->rules.weight : 0;
    }
    for_each_account (account, policy) {
        double width = account->holds_device ? account->width : 0;
        double used_ns = elapsed_ns * width / fmax(held_width, TURN_WHOLE_DEVICE);
        charge_cap(account, elapsed_ns, used_ns);
        account->pause_ns += account->is_pausing ? -elapsed_ns : used_ns;
        account->pause_ns = fmin(fmax(account->pause_ns, 0), LONGEST_PAUSE_NS);
        if (!policy->is_contended || !account->width)
            continue;
        double owed = fmin(account->rules.weight / busy_weight, cap_of(account));
        account->lead_ns += used_ns / account->rules.weight;
        account->totals.competed_ns += (uint64_t)elapsed_ns;
        account->totals.owed_ns += (uint64_t)(elapsed_ns * owed);
        account->totals.got_ns += (uint64_t)used_ns;
    }
}

/*
 * Counts the leads from the busy tenant that is least ahead, so that nobody saves up while idle or
 * over its cap. They shrink no faster than a tenant could be served, or a short pause of the one
 * that is owed time would cancel the others' debts. While nobody competes, they shrink that fast.
 */
static void shrink_leads(struct turn_policy *policy, double elapsed_ns)
{
    double least_lead_ns = INFINITY;
    double most_served_ns = 0;
    for_each_account (account, policy) {
        if (account->width && !account->is_over_cap) {
            least_lead_ns = fmin(least_lead_ns, account->lead_ns);
            most_served_ns = fmax(most_served_ns, elapsed_ns / account->rules.weight);
        }
    }
    for_each_account (account, policy) {
        double step_ns = most_served_ns > 0 ? most_served_ns : elapsed_ns / account->rules.weight;
        if (policy->is_contended)
            step_ns = fmin(step_ns, least_lead_ns);
        account->lead_ns = fmax(account->lead_ns - step_ns, 0);
    }
}

/* ---- Choosing ---- */

static bool is_in_credit(const struct turn_account *account)
{
    const uint64_t credit_ns = account->rules.is_urgent ? URGENT_CREDIT_NS : ORDINARY_CREDIT_NS;
    return account->lead_ns * account->rules.weight <= (double)credit_ns;
}

static bool is_any_debtor_waiting(const struct turn_policy *policy)
{
    for_each_account (account, policy) {
        if (account->demand.width && !account->is_chosen && !account->is_over_cap &&
            !is_in_credit(account))
            return true;
    }
    return false;
}

/* Takes in the new demands, and returns the width of all the tenants together. */
static uint64_t note_demands(struct turn_policy *policy, uint64_t now_ns)
{
    const bool is_debtor_waiting = is_any_debtor_waiting(policy);
    uint64_t total_width = 0;
    for_each_account (account, policy) {
        account->is_pausing = !account->demand.width && account->is_chosen && is_debtor_waiting &&
                              account->pause_ns > 0 && is_in_credit(account);
        const uint32_t width = account->is_pausing ? account->width : account->demand.width;
        bool has_rested = account->rules.is_urgent || now_ns >= account->idle_ns + TURN_NS;
        if (!account->width && width && has_rested)
            account->fresh_until_ns = now_ns + FRESH_NS;
        if (account->width && !width)
            account->idle_ns = now_ns;
        account->width = width;
        total_width += account->width;
    }
    return total_width;
}

/*
 * Puts urgent tenants that have just woken first, then those whose turn goes on, then the rest by
 * their lead. Of those whose turn goes on the narrowest is first, so that they all keep it.
 */
static void set_place_in_line(struct turn_account *account, uint64_t now_ns)
{
    if (!account->width || account->is_over_cap)
        account->place = (struct turn_place){RANK_NONE, 0};
    else if (account->rules.is_urgent && now_ns < account->fresh_until_ns && is_in_credit(account))
        account->place = (struct turn_place){RANK_URGENT, (double)account->fresh_until_ns};
    else if (account->is_chosen && (!has_turn(account) || now_ns < account->turn_ends_ns))
        account->place = (struct turn_place){RANK_IN_TURN, account->width};
    else
        account->place = (struct turn_place){RANK_BY_LEAD, account->lead_ns};
}

static bool goes_before(const struct turn_account *one, const struct turn_account *other)
{
    if (one->place.rank != other->place.rank)
        return one->place.rank < other->place.rank;
    if (one->place.order != other->place.order)
        return one->place.order < other->place.order;
    return one->turn_ends_ns < other->turn_ends_ns;
}

static struct turn_account *first_in_line(struct turn_policy *policy)
{
    struct turn_account *first = NULL;
    for_each_account (account, policy) {
        if (!account->is_chosen && account->place.rank != RANK_NONE &&
            (!first || goes_before(account, first)))
            first = account;
    }
    return first;
}

/* Chooses tenants until the device is full. */
static void choose(struct turn_policy *policy, uint64_t now_ns)
{
    for_each_account (account, policy) {
        set_place_in_line(account, now_ns);
        account->is_chosen = false;
    }
    struct turn_account *next;
    for (uint32_t width = 0; width < TURN_WHOLE_DEVICE && (next = first_in_line(policy));) {
        next->is_chosen = true;
        width += next->width;
    }
}

/* ---- Passing the turn on ---- */

/* Takes the turn from a tenant that was not chosen, or gives it in advance to an idle one. */
static void settle_unchosen(struct turn_account *account, bool is_anyone_busy, uint64_t now_ns)
{
    uint64_t oldest_job_ns = account->demand.oldest_job_ns;
    if (has_turn(account))
        account->withdrawn_ns = now_ns;
    if (!account->width && !account->is_over_cap && (!is_anyone_busy || is_in_credit(account)))
        account->longest_job_ns = TURN_ANY_JOB;
    else
        account->longest_job_ns =
            oldest_job_ns >= TURN_PATIENCE_NS ? oldest_job_ns / SHORTER_BY : 0;
}

static bool is_worth_waiting_for(const struct turn_account *account, uint64_t now_ns)
{
    return account->demand.is_using && now_ns < account->withdrawn_ns + TURN_PATIENCE_NS &&
           account->demand.oldest_job_ns < TURN_PATIENCE_NS;
}

static void pass_turns(struct turn_policy *policy, bool is_anyone_busy, uint64_t now_ns)
{
    uint64_t leaving_width = 0;
    for_each_account (account, policy) {
        if (account->is_chosen)
            continue;
        settle_unchosen(account, is_anyone_busy, now_ns);
        leaving_width += is_worth_waiting_for(account, now_ns) ? account->width : 0;
    }
    for_each_account (account, policy) {
        bool is_fresh = now_ns < account->fresh_until_ns;
        if (account->is_chosen &&
            (has_turn(account) || is_fresh || leaving_width < TURN_WHOLE_DEVICE)) {
            if (policy->is_contended && (!has_turn(account) || now_ns >= account->turn_ends_ns))
                account->turn_ends_ns = now_ns + TURN_NS;
            account->longest_job_ns = TURN_ANY_JOB;
        }
        account->holds_device = account->width && (has_turn(account) || account->demand.is_using);
    }
}

static uint64_t next_decision_ns(const struct turn_policy *policy, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;
    for_each_account (account, policy) {
        if (account->width && (policy->is_contended || turn_account_has_cap(account)))
            next_ns = MIN(next_ns, now_ns + TURN_NS);
        if (account->is_pausing)
            next_ns = MIN(next_ns, now_ns + (uint64_t)ceil(account->pause_ns));
        if (policy->is_contended && account->is_chosen && account->turn_ends_ns > now_ns)
            next_ns = MIN(next_ns, account->turn_ends_ns);
    }
    return next_ns;
}

uint64_t turn_policy_decide(struct turn_policy *policy, uint64_t now_ns)
{
    double elapsed_ns = (double)(now_ns - policy->decided_ns);
    policy->decided_ns = now_ns;
    charge_all(policy, elapsed_ns);
    shrink_leads(policy, elapsed_ns);

    uint64_t total_width = note_demands(policy, now_ns);
    policy->is_contended = total_width > TURN_WHOLE_DEVICE;
    choose(policy, now_ns);
    pass_turns(policy, total_width > 0, now_ns);
    return next_decision_ns(policy, now_ns);
}
