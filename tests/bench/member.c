#include "tests/bench/member.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/socket.h>

#include "proto/base/util.h"
#include "tests/bench/mps.h"

static bool receive(void *message, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(STDIN_FILENO, message, size, 0)) == (ssize_t)size;
}

static bool send_answer(const struct answer *answer)
{
    return send(STDIN_FILENO, answer, sizeof *answer, MSG_NOSIGNAL) == sizeof *answer;
}

static bool get_first_result(const struct briefing *briefing, struct session **session,
                             struct answer *answer)
{
    struct failure *failure = &answer->failure;
    const struct target *target = &briefing->target;
    const struct side *side = briefing->direct ? side_find(target->backend, failure) : &side_xpud;
    if (!side || !mps_choose(target, briefing->under_mps, failure))
        return false;
    /* libxpud was linked before the clock starts, so the driver's library is too. */
    if (side->library && !dlopen(side->library, RTLD_NOW | RTLD_LOCAL))
        return fail(failure, NO_DEVICE, "%s", dlerror());

    answer->begun_ns = monotonic_ns();
    *session = session_open(side, target, &briefing->options, failure);
    if (!*session || !session_check(*session, (uint32_t)answer->begun_ns, 0, failure))
        return false;
    answer->ended_ns = monotonic_ns();
    return briefing->device_bytes == 0 ||
           session_block(*session, 0, MEMORY_DEVICE, briefing->device_bytes, failure);
}

static bool run_singly(struct session *session, const struct order *order, uint32_t length,
                       struct answer *answer)
{
    for (uint64_t now_ns = monotonic_ns(); now_ns < order->until_ns;) {
        if (!session_check(session, (uint32_t)now_ns, length, &answer->failure))
            return false;
        now_ns = monotonic_ns();
        answer->jobs += now_ns >= order->from_ns && now_ns < order->until_ns;
    }
    return true;
}

static bool run_flood(struct session *session, const struct order *order, struct answer *answer)
{
    const struct launch launch = {KERNEL_SPIN, session->result, 1, order->flood_length};
    answer->begun_ns = monotonic_ns();
    for (uint32_t i = 1; i < order->flood_jobs; i++) {
        if (!session->side->launch(session, &launch, &answer->failure))
            return false;
    }
    if (!session_check(session, (uint32_t)answer->begun_ns, order->flood_length, &answer->failure))
        return false;
    answer->ended_ns = monotonic_ns();
    answer->jobs = order->flood_jobs;
    return true;
}

int member_main(void)
{
    struct briefing briefing;
    if (!receive(&briefing, sizeof briefing))
        return 2;
    struct session *session = NULL;
    struct answer answer = {0};
    answer.failed = !get_first_result(&briefing, &session, &answer);
    struct order order;
    while (send_answer(&answer) && !answer.failed && receive(&order, sizeof order)) {
        answer = (struct answer){0};
        if (order.flood_jobs)
            answer.failed = !run_flood(session, &order, &answer);
        else
            answer.failed = !run_singly(session, &order, briefing.target.short_length, &answer);
    }
    session_close(session);
    return answer.failed;
}
