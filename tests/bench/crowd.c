#include "tests/bench/crowd.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "proto/base/util.h"
#include "tests/bench/process.h"

static bool tell(int socket, const void *message, size_t size, struct failure *failure)
{
    return send(socket, message, size, MSG_NOSIGNAL) == (ssize_t)size ||
           fail_errno(failure, "cannot write to a client process");
}

bool crowd_add(struct crowd *crowd, const struct briefing *briefing, struct failure *failure)
{
    static const char *const argv[] = {"/proc/self/exe", MEMBER_OPTION, NULL};
    if (crowd->count == MAX_MEMBERS)
        return fail(failure, LIMIT, "a crowd has at most %d processes", MAX_MEMBERS);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(failure, "cannot create a socket");
    pid_t pid = 0;
    if (tell(pair[0], briefing, sizeof *briefing, failure))
        pid = process_spawn(argv, pair[1], -1, failure);
    close(pair[1]);
    if (!pid) {
        close(pair[0]);
        return false;
    }
    crowd->members[crowd->count].pid = pid;
    crowd->members[crowd->count++].socket = pair[0];
    return true;
}

bool crowd_grow(struct crowd *crowd, const struct briefing *briefing, size_t count,
                struct failure *failure)
{
    size_t first = crowd->count;
    for (size_t i = 0; i < count; i++) {
        if (!crowd_add(crowd, briefing, failure))
            return false;
    }
    for (size_t i = first; i < crowd->count; i++) {
        struct answer answer;
        if (!crowd_get_answer(crowd, i, &answer, failure))
            return false;
    }
    return true;
}

bool crowd_order(struct crowd *crowd, const struct order *order, struct failure *failure)
{
    for (size_t i = 0; i < crowd->count; i++) {
        if (!tell(crowd->members[i].socket, order, sizeof *order, failure))
            return false;
    }
    return true;
}

bool crowd_has_answer(const struct crowd *crowd, size_t member)
{
    struct pollfd socket = {.fd = crowd->members[member].socket, .events = POLLIN};
    return poll(&socket, 1, 0) > 0;
}

bool crowd_get_answer(struct crowd *crowd, size_t member, struct answer *answer,
                      struct failure *failure)
{
    int socket = crowd->members[member].socket;
    if (TEMP_FAILURE_RETRY(recv(socket, answer, sizeof *answer, 0)) != sizeof *answer)
        return fail(failure, SYSTEM, "client process %zu ended with no answer", member);
    if (answer->failed)
        *failure = answer->failure;
    return !answer->failed;
}

bool crowd_dismiss(struct crowd *crowd, struct failure *failure)
{
    for (size_t i = 0; i < crowd->count; i++)
        close(crowd->members[i].socket);
    bool orderly = true;
    for (size_t i = 0; i < crowd->count; i++) {
        int status;
        if (TEMP_FAILURE_RETRY(waitpid(crowd->members[i].pid, &status, 0)) < 0 || status != 0)
            orderly = fail(failure, SYSTEM, "client process %zu did not end in order", i);
    }
    crowd->count = 0;
    return orderly;
}
