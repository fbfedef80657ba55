/*
 * Taking turns on a device, as a process that starts jobs there sees it. Such a process has a seat:
 * a page and a socket that it shares with the daemon's arbiter (daemon/supervisor/turns/) alone.
 *
 * In the page the process says what work it has, and the arbiter says what it may start. Each side
 * wakes the other with a byte on the socket, and the socket's end gives the seat up. Neither can
 * stall the other: a side that stops looking at the page is soon ignored.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/base/failure.h"
#include "proto/base/util.h"

/*
 * Work's width is the part of the device that it can fill, in these units. A GPU runs one context
 * at a time, so there every kernel has the whole width. On the CPU, narrow kernels run side by
 * side.
 */
#define TURN_WHOLE_DEVICE 4096

/* How long a tenant keeps the device while others wait, unless it runs out of work. */
#define TURN_NS (5 * NS_PER_MS)

/* A process still counts as busy this long after a job, since its next usually follows at once. */
#define TURN_LINGER_NS (200 * NS_PER_US)

/* A busy process that does not call turn_seat_update for this long counts as idle. */
#define TURN_ABSENCE_NS (50 * NS_PER_MS)

/* What `longest_job_ns` is while the tenant has the turn. */
#define TURN_ANY_JOB UINT64_MAX

/* What to expect of a job when there is nothing to judge by. */
#define TURN_UNKNOWN_JOB_NS (250 * NS_PER_MS)

/* A claim is 0 for an idle process, and otherwise a width. It may have these flags too. */
#define TURN_CLAIM_WIDTH 0xffffU
#define TURN_CLAIM_USING (1U << 16)  /* it has jobs on the device, or may be about to start one */
#define TURN_CLAIM_UNREAD (1U << 17) /* the arbiter clears this, and the process sets it again */

enum turn_company {
    TURN_ALONE,     /* no other tenant has a seat, and there is no cap, so no claim is needed */
    TURN_WATCHED,   /* claims are needed, but nobody waits at present */
    TURN_CONTENDED, /* the turn may end soon, so little work should be on the device at a time */
};

struct turn_page {
    /* The process writes these. */
    _Atomic uint32_t claim;
    _Atomic uint64_t oldest_job_ns;

    /* The arbiter writes these, and never reads them. */
    _Atomic uint64_t longest_job_ns; /* only shorter jobs may start */
    _Atomic uint32_t company;        /* enum turn_company */
};

enum turn_fd {
    TURN_FD_PAGE,
    TURN_FD_SOCKET,
    TURN_FD_COUNT,
};

/* What a process has for the device. */
struct turn_work {
    uint32_t running_width;
    uint32_t waiting_width; /* of the jobs that turn_seat_may_start has refused */
    uint64_t oldest_job_ns; /* how long its oldest unfinished job has been on the device */
};

/* One thread at a time may use a seat. */
struct turn_seat {
    struct turn_page *page; /* NULL if the seat is not open */
    int socket;             /* becomes readable when the turn has come */
    uint64_t worked_ns;     /* when the process last had work */
    uint32_t width;         /* the widest of its recent work */
    uint64_t width_ns;      /* when it last had work that wide */
    uint64_t unread_ns;     /* when it last set TURN_CLAIM_UNREAD */
    bool is_unattended;     /* that was too long ago */
};

/* Takes over the socket, also after a failure. The page's descriptor stays the caller's. */
bool turn_seat_open(struct turn_seat *seat, int page_fd, int socket, struct failure *failure);

/* Accepts a seat that is zeroed. */
void turn_seat_close(struct turn_seat *seat);

static inline enum turn_company turn_seat_company(const struct turn_seat *seat)
{
    return (enum turn_company)atomic_load_explicit(&seat->page->company, memory_order_relaxed);
}

/*
 * Whether a job may start now. Out of turn, a job may start only if it is much shorter than one of
 * the tenant's that holds the device anyway, and which may even be waiting for it.
 */
static inline bool turn_seat_may_start(const struct turn_seat *seat, uint64_t expected_ns)
{
    return expected_ns < atomic_load(&seat->page->longest_job_ns) ||
           (seat->is_unattended && (atomic_load(&seat->page->claim) & TURN_CLAIM_UNREAD));
}

/*
 * Tells the arbiter what work there is. Unless it is TURN_ALONE, a process calls this whenever that
 * changes, and every few milliseconds until this returns false, which means that it is idle.
 */
bool turn_seat_update(struct turn_seat *seat, struct turn_work work, uint64_t now_ns);

/* Says that the process is idle from now on, without lingering. Accepts a seat that is zeroed. */
void turn_seat_rest(struct turn_seat *seat);

/* ---- For both ends of a seat's socket ---- */

void turn_socket_wake(int socket);

/* Reads the wake-ups that have come. False if the other end has closed. */
bool turn_socket_take_wakeups(int socket);
