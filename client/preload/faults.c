#include "client/preload/faults.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "client/preload/masks.h"
#include "client/preload/next.h"

const struct preload_hooks *_Atomic attached_hooks;

/* Handlers take this lock too, so it is held only with every signal blocked. */
static atomic_flag lock = ATOMIC_FLAG_INIT;
static struct sigaction program_action; /* guarded by `lock`; its mask is in the kernel's form */

/* A child of vfork shares our variables, but has signal actions of its own. */
static _Atomic pid_t owner;

static _Thread_local struct preload_last_fault last_fault
    __attribute__((tls_model("initial-exec")));

static void lock_action(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    next()->pthread_sigmask(SIG_SETMASK, &all, before);
    while (atomic_flag_test_and_set(&lock))
        sched_yield();
}

static void unlock_action(const sigset_t *before)
{
    atomic_flag_clear(&lock);
    next()->pthread_sigmask(SIG_SETMASK, before, NULL);
}

static void adopt_process(void)
{
    atomic_flag_clear(&lock);
    owner = getpid();
}

__attribute__((constructor)) static void watch_forks(void)
{
    owner = getpid();
    pthread_atfork(NULL, NULL, adopt_process);
}

/* ---- The handler ---- */

/* Has the same signal end the process once the handler returns, so a core shows the real crash. */
static void crash(siginfo_t *info)
{
    next()->sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGSEGV, info) < 0)
        raise(SIGSEGV);
}

/* Does what the kernel would have done with the program's action. */
static void take_program_action(siginfo_t *info, ucontext_t *interrupted)
{
    sigset_t mask;
    lock_action(&mask);
    struct sigaction action = program_action;
    if (action.sa_flags & SA_RESETHAND)
        program_action.sa_handler = SIG_DFL;
    unlock_action(&mask);

    bool is_fault = info->si_code > 0;
    bool is_ignored = action.sa_handler == SIG_IGN;
    if (action.sa_handler == SIG_DFL ||
        (is_fault && (is_ignored || sigismember(&interrupted->uc_sigmask, SIGSEGV_STAND_IN)))) {
        crash(info);
        return;
    }
    if (is_ignored)
        return;
    sigorset(&mask, &interrupted->uc_sigmask, &action.sa_mask);
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&mask, SIGSEGV_STAND_IN);
    next()->pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(SIGSEGV, info, interrupted);
    else
        action.sa_handler(SIGSEGV);
}

static void handle_sigsegv(int number, siginfo_t *info, void *interrupted)
{
    (void)number;
    int saved_errno = errno;
    bool is_served = info->si_code > 0 && attached_hooks->serve_fault(info->si_addr, &last_fault);
    errno = saved_errno;
    if (!is_served)
        take_program_action(info, interrupted);
}

/* Installs the handler, on the stack that the program's own would use. The lock is held. */
static void install_handler(void)
{
    struct sigaction action = {
        .sa_sigaction = handle_sigsegv,
        .sa_flags = SA_SIGINFO | (program_action.sa_flags & (SA_ONSTACK | SA_RESTART)),
    };
    sigfillset(&action.sa_mask);
    next()->sigaction(SIGSEGV, &action, NULL);
}

bool xpud_preload_attach(const struct preload_hooks *hooks)
{
    sigset_t mask;
    struct sigaction present;
    lock_action(&mask);
    bool ok = (!attached_hooks || attached_hooks == hooks) &&
              next()->sigaction(SIGSEGV, NULL, &present) == 0;
    if (ok && present.sa_sigaction != handle_sigsegv) {
        attached_hooks = hooks;
        program_action = present;
        install_handler();
    }
    unlock_action(&mask);
    return ok;
}

/* ---- The program's calls ---- */

static int change_sigsegv_action(const struct sigaction *action, struct sigaction *before)
{
    sigset_t mask;
    int result = 0;
    lock_action(&mask);
    if (!attached_hooks) {
        result = next()->sigaction(SIGSEGV, action, before);
    } else {
        *before = program_action;
        if (action) {
            program_action = *action;
            install_handler();
        }
    }
    unlock_action(&mask);
    return result;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    struct sigaction translated;
    struct sigaction previous;
    if (action) {
        translated = *action;
        mask_to_kernel(&translated.sa_mask);
        action = &translated;
    }
    int result = number == SIGSEGV && (!owner || owner == getpid())
                     ? change_sigsegv_action(action, &previous)
                     : next()->sigaction(number, action, &previous);
    if (result == 0 && before) {
        mask_to_program(&previous.sa_mask);
        *before = previous;
    }
    return result;
}

static sighandler_t set_sigsegv_handler(sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction before;
    return sigaction(SIGSEGV, &action, &before) == 0 ? before.sa_handler : SIG_ERR;
}

sighandler_t signal(int number, sighandler_t handler)
{
    return number == SIGSEGV ? set_sigsegv_handler(handler, SA_RESTART)
                             : next()->signal(number, handler);
}
ALSO_NAMED(signal, bsd_signal);

/* This is what `signal` means in a program that is compiled as strict ISO C. */
sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return number == SIGSEGV ? set_sigsegv_handler(handler, (int)(SA_RESETHAND | SA_NODEFER))
                             : next()->sysv_signal(number, handler);
}
ALSO_NAMED(sysv_signal, __sysv_signal);
