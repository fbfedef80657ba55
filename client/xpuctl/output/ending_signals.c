#include "client/xpuctl/output/ending_signals.h"

#include "proto/base/util.h"

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGALRM, SIGXCPU};

void ending_signals_handle(void (*handler)(int number))
{
    struct sigaction action = {.sa_handler = handler};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < LENGTH(ending_signals); i++) {
        struct sigaction current;
        if (sigaction(ending_signals[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(ending_signals[i], &action, NULL);
    }
}

void ending_signals_end_by(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

sigset_t ending_signals_block(void)
{
    sigset_t blocked;
    sigset_t previous;
    sigemptyset(&blocked);
    for (size_t i = 0; i < LENGTH(ending_signals); i++)
        sigaddset(&blocked, ending_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    return previous;
}

void ending_signals_restore(const sigset_t *previous)
{
    pthread_sigmask(SIG_SETMASK, previous, NULL);
}
