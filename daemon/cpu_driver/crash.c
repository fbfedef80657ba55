#include "daemon/cpu_driver/crash.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "proto/base/util.h"

static void (*blame_symbol)(const char *symbol);

/* The signal is raised again with its default action, so that the cause of death stays the same. */
static void on_fault(int number, siginfo_t *info, void *data)
{
    const ucontext_t *context = data;
    bool is_from_processor = info->si_code > 0;
    Dl_info place;
    if (is_from_processor &&
        dladdr(address_to_pointer((uint64_t)context->uc_mcontext.gregs[REG_RIP]), &place) &&
        place.dli_sname)
        blame_symbol(place.dli_sname);
    raise(number);
}

void crash_watch(void (*blame)(const char *symbol))
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL};
    const struct sigaction action = {.sa_sigaction = on_fault,
                                     .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    blame_symbol = blame;
    for (size_t i = 0; i < LENGTH(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}
