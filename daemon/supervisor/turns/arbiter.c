#include "daemon/supervisor/turns/arbiter.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/base/thread.h"

#define EVENTS_PER_WAKEUP 64

struct arbiter {
    pthread_t thread;
    bool has_thread;
    int epoll;            /* has every seat's socket, and `wakeup` */
    int wakeup;           /* an eventfd, through which the loop asks for a decision */
    pthread_mutex_t lock; /* guards the fields below, and all tenants and seats */
    bool stopping;
    struct turn_policy policy;
    struct list seats;
    size_t seated_tenants;
};

struct arbiter_tenant {
    struct arbiter *arbiter;
    struct turn_account account;
    size_t seat_count;
};

struct seat {
    struct list link;
    struct arbiter_tenant *tenant;
    struct turn_page *page;
    int socket;
    uint64_t heard_ns;       /* when its claim was last found unread */
    uint64_t longest_job_ns; /* this and `company` are what the page was last told */
    enum turn_company company;
};

/* Accepts a seat that is half made, as long as it is in no list. */
static void seat_free(struct seat *seat)
{
    if (seat->page)
        munmap(seat->page, sizeof *seat->page);
    close_fd(&seat->socket);
    free(seat);
}

/* A child that is being started may have a copy of the socket, so closing it is not enough. */
static void remove_seat(struct arbiter *arbiter, struct seat *seat)
{
    epoll_ctl(arbiter->epoll, EPOLL_CTL_DEL, seat->socket, NULL);
    list_remove(&seat->link);
    arbiter->seated_tenants -= --seat->tenant->seat_count == 0;
    seat_free(seat);
}

/* ---- Deciding, with the lock held ---- */

/* Clearing an absent process's claim makes it wake the arbiter when it is back. */
static void add_claim_to_demand(struct seat *seat, uint64_t now_ns)
{
    uint32_t claim = atomic_fetch_and(&seat->page->claim, ~TURN_CLAIM_UNREAD);
    if (claim & TURN_CLAIM_UNREAD) {
        seat->heard_ns = now_ns;
    } else if (now_ns >= seat->heard_ns + TURN_ABSENCE_NS) {
        if (atomic_compare_exchange_strong(&seat->page->claim, &claim, 0))
            return;
    }
    if (!(claim & TURN_CLAIM_WIDTH))
        return;
    struct turn_demand *demand = &seat->tenant->account.demand;
    uint64_t oldest_job_ns = atomic_load(&seat->page->oldest_job_ns);
    demand->width = MIN(demand->width + (claim & TURN_CLAIM_WIDTH), TURN_WHOLE_DEVICE);
    demand->is_using |= (claim & TURN_CLAIM_USING) != 0;
    demand->oldest_job_ns = MAX(demand->oldest_job_ns, oldest_job_ns);
}

static enum turn_company company_of(const struct arbiter_tenant *tenant)
{
    const struct turn_account *account = &tenant->account;
    if (tenant->arbiter->policy.is_contended || turn_account_has_cap(account))
        return TURN_CONTENDED;
    return tenant->arbiter->seated_tenants > 1 ? TURN_WATCHED : TURN_ALONE;
}

static void tell_seat(struct seat *seat)
{
    enum turn_company company = company_of(seat->tenant);
    uint64_t longest_job_ns =
        company == TURN_ALONE ? TURN_ANY_JOB : seat->tenant->account.longest_job_ns;
    if (company == seat->company && longest_job_ns == seat->longest_job_ns)
        return;
    bool was_alone = seat->company == TURN_ALONE;
    bool gets_turn = longest_job_ns == TURN_ANY_JOB && seat->longest_job_ns != TURN_ANY_JOB;
    atomic_store(&seat->page->company, seat->company = company);
    atomic_store(&seat->page->longest_job_ns, seat->longest_job_ns = longest_job_ns);
    if (was_alone || (gets_turn && (atomic_load(&seat->page->claim) & TURN_CLAIM_WIDTH)))
        turn_socket_wake(seat->socket);
}

static uint64_t decide(struct arbiter *arbiter)
{
    const uint64_t now_ns = monotonic_ns();
    list_for_each (account, &arbiter->policy.accounts, struct turn_account, link)
        account->demand = (struct turn_demand){0};
    list_for_each (seat, &arbiter->seats, struct seat, link)
        add_claim_to_demand(seat, now_ns);
    uint64_t next_ns = turn_policy_decide(&arbiter->policy, now_ns);
    list_for_each (seat, &arbiter->seats, struct seat, link)
        tell_seat(seat);
    return next_ns;
}

/* ---- The thread ---- */

static void take_wakeups(struct arbiter *arbiter)
{
    struct epoll_event events[EVENTS_PER_WAKEUP];
    int count = epoll_wait(arbiter->epoll, events, EVENTS_PER_WAKEUP, 0);
    for (int i = 0; i < count; i++) {
        struct seat *seat = events[i].data.ptr;
        eventfd_t ignored;
        if (!seat)
            eventfd_read(arbiter->wakeup, &ignored);
        else if (!turn_socket_take_wakeups(seat->socket))
            remove_seat(arbiter, seat);
    }
}

/* epoll's own timeouts are whole milliseconds. */
static void sleep_until(const struct arbiter *arbiter, uint64_t until_ns)
{
    struct pollfd wakeups = {.fd = arbiter->epoll, .events = POLLIN};
    const struct timespec timeout = timespec_from_ns(until_ns - MIN(monotonic_ns(), until_ns));
    ppoll(&wakeups, 1, until_ns == UINT64_MAX ? NULL : &timeout, NULL);
}

static void *run(void *data)
{
    struct arbiter *arbiter = data;
    prctl(PR_SET_TIMERSLACK, 1000UL);
    for (;;) {
        pthread_mutex_lock(&arbiter->lock);
        take_wakeups(arbiter);
        bool stopping = arbiter->stopping;
        uint64_t next_ns = decide(arbiter);
        pthread_mutex_unlock(&arbiter->lock);
        if (stopping)
            return NULL;
        sleep_until(arbiter, next_ns);
    }
}

/* ---- For the loop ---- */

static bool watch(const struct arbiter *arbiter, int fd, struct seat *seat)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = seat};
    return epoll_ctl(arbiter->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void unlock_and_wake(struct arbiter *arbiter)
{
    pthread_mutex_unlock(&arbiter->lock);
    eventfd_write(arbiter->wakeup, 1);
}

struct arbiter *arbiter_new(struct failure *failure)
{
    struct arbiter *arbiter = calloc(1, sizeof *arbiter);
    if (!arbiter) {
        fail_no_memory(failure);
        return NULL;
    }
    pthread_mutex_init(&arbiter->lock, NULL);
    list_init(&arbiter->policy.accounts);
    list_init(&arbiter->seats);
    arbiter->epoll = epoll_create1(EPOLL_CLOEXEC);
    arbiter->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (arbiter->epoll < 0 || arbiter->wakeup < 0 || !watch(arbiter, arbiter->wakeup, NULL))
        fail_errno(failure, "cannot start handing out turns");
    else
        arbiter->has_thread = thread_start(&arbiter->thread, "xpud-turns", run, arbiter, failure);
    if (arbiter->has_thread)
        return arbiter;
    arbiter_free(arbiter);
    return NULL;
}

void arbiter_free(struct arbiter *arbiter)
{
    if (!arbiter)
        return;
    if (arbiter->has_thread) {
        pthread_mutex_lock(&arbiter->lock);
        arbiter->stopping = true;
        unlock_and_wake(arbiter);
        pthread_join(arbiter->thread, NULL);
    }
    list_for_each (seat, &arbiter->seats, struct seat, link)
        seat_free(seat);
    list_for_each (tenant, &arbiter->policy.accounts, struct arbiter_tenant, account.link)
        free(tenant);
    close_fd(&arbiter->epoll);
    close_fd(&arbiter->wakeup);
    pthread_mutex_destroy(&arbiter->lock);
    free(arbiter);
}

struct arbiter_tenant *arbiter_add_tenant(struct arbiter *arbiter, struct turn_rules rules,
                                          struct failure *failure)
{
    struct arbiter_tenant *tenant = malloc(sizeof *tenant);
    if (!tenant) {
        fail_no_memory(failure);
        return NULL;
    }
    *tenant = (struct arbiter_tenant){.arbiter = arbiter, .account.rules = rules};
    pthread_mutex_lock(&arbiter->lock);
    list_append(&arbiter->policy.accounts, &tenant->account.link);
    pthread_mutex_unlock(&arbiter->lock);
    return tenant;
}

void arbiter_set_rules(struct arbiter_tenant *tenant, struct turn_rules rules)
{
    pthread_mutex_lock(&tenant->arbiter->lock);
    tenant->account.rules = rules;
    unlock_and_wake(tenant->arbiter);
}

static bool seat_open(struct seat *seat, int fds[TURN_FD_COUNT], struct failure *failure)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(failure, "cannot make a socket for turns");
    seat->socket = pair[0];
    fds[TURN_FD_SOCKET] = pair[1];
    fds[TURN_FD_PAGE] = memfd_new_sized("xpud-turns", sizeof *seat->page, failure);
    return fds[TURN_FD_PAGE] >= 0 && (seat->page = memfd_map(fds[TURN_FD_PAGE], sizeof *seat->page,
                                                             PROT_READ | PROT_WRITE, failure));
}

/* The page is right before its process can see it. */
static bool seat_join(struct seat *seat, struct failure *failure)
{
    struct arbiter *arbiter = seat->tenant->arbiter;
    pthread_mutex_lock(&arbiter->lock);
    bool joined = watch(arbiter, seat->socket, seat) || fail_errno(failure, "cannot add a seat");
    if (joined) {
        list_append(&arbiter->seats, &seat->link);
        arbiter->seated_tenants += seat->tenant->seat_count++ == 0;
        decide(arbiter);
    }
    unlock_and_wake(arbiter);
    return joined;
}

bool arbiter_add_seat(struct arbiter_tenant *tenant, int fds[TURN_FD_COUNT],
                      struct failure *failure)
{
    fds[TURN_FD_PAGE] = fds[TURN_FD_SOCKET] = -1;
    struct seat *seat = malloc(sizeof *seat);
    if (!seat)
        return fail_no_memory(failure);
    *seat = (struct seat){.tenant = tenant, .socket = -1};
    if (seat_open(seat, fds, failure) && seat_join(seat, failure))
        return true;
    seat_free(seat);
    close_fd(&fds[TURN_FD_PAGE]);
    close_fd(&fds[TURN_FD_SOCKET]);
    return false;
}

struct turn_totals arbiter_read_totals(struct arbiter_tenant *tenant)
{
    pthread_mutex_lock(&tenant->arbiter->lock);
    struct turn_totals totals = tenant->account.totals;
    pthread_mutex_unlock(&tenant->arbiter->lock);
    return totals;
}

bool arbiter_is_held_by_cap(struct arbiter_tenant *tenant)
{
    pthread_mutex_lock(&tenant->arbiter->lock);
    bool is_held = tenant->account.is_over_cap && tenant->account.demand.width > 0;
    pthread_mutex_unlock(&tenant->arbiter->lock);
    return is_held;
}
