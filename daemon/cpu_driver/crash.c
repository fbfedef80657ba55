#include "daemon/cpu_driver/crash.h"

#include <signal.h>

#include "proto/base/util.h"

/* With any other model, a thread's first use may allocate, which a signal handler must not do. */
static _Thread_local const struct start_gate *volatile running_gate
    __attribute__((tls_model("initial-exec")));

static atomic_bool crashed;

/* The signal is raised again with its default action, so that the cause of death stays the same. */
static void on_fault(int number, siginfo_t *info, UNUSED void *context)
{
    atomic_store(&crashed, true);
    const struct start_gate *gate = running_gate;
    bool is_from_processor = info->si_code > 0;
    if (is_from_processor && gate && gate->stamps)
        atomic_store(&gate->stamps->faulted, gate->sequence);
    raise(number);
}

void crash_watch(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL};
    const struct sigaction action = {.sa_sigaction = on_fault,
                                     .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    for (size_t i = 0; i < LENGTH(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

void crash_set_running_launch(const struct start_gate *gate)
{
    running_gate = gate;
}

bool crash_has_happened(void)
{
    return atomic_load(&crashed);
}
