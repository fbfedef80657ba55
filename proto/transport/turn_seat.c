/*
 * No wake-up is lost. The process stores its claim and then loads `longest_job_ns`; the arbiter
 * stores that and then loads the claim, to see whom to wake.
 */
#include "proto/transport/turn_seat.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/base/file.h"

/* A claim narrows only after this long, so that it does not change with every job. */
#define WIDTH_MEMORY_NS (4 * TURN_NS)

/* While a process waits, the arbiter looks once a turn. After this long, the process goes ahead. */
#define UNATTENDED_NS NS_PER_S

bool turn_seat_open(struct turn_seat *seat, int page_fd, int socket, struct failure *failure)
{
    *seat = (struct turn_seat){.socket = socket};
    seat->page = memfd_map(page_fd, sizeof *seat->page, PROT_READ | PROT_WRITE, failure);
    if (!seat->page)
        close_fd(&seat->socket);
    return seat->page != NULL;
}

void turn_seat_close(struct turn_seat *seat)
{
    if (!seat->page)
        return;
    munmap(seat->page, sizeof *seat->page);
    seat->page = NULL;
    close_fd(&seat->socket);
}

static uint32_t make_claim(struct turn_seat *seat, struct turn_work work, uint64_t now_ns)
{
    uint32_t width = MIN(work.running_width + work.waiting_width, TURN_WHOLE_DEVICE);
    if (width == 0 && now_ns >= seat->worked_ns + TURN_LINGER_NS)
        return 0;
    if (width > 0)
        seat->worked_ns = now_ns;
    if (width > 0 && (width >= seat->width || now_ns >= seat->width_ns + WIDTH_MEMORY_NS)) {
        seat->width = width;
        seat->width_ns = now_ns;
    }
    bool has_turn = atomic_load(&seat->page->longest_job_ns) == TURN_ANY_JOB;
    return seat->width | (work.running_width > 0 || has_turn ? TURN_CLAIM_USING : 0);
}

static void publish_claim(struct turn_seat *seat, uint32_t claim, uint64_t now_ns)
{
    uint32_t old = atomic_load(&seat->page->claim);
    if (old != (claim | TURN_CLAIM_UNREAD) && (old || claim))
        old = atomic_exchange(&seat->page->claim, claim | TURN_CLAIM_UNREAD);
    if (!(old & TURN_CLAIM_UNREAD))
        seat->unread_ns = now_ns;
    seat->is_unattended = now_ns >= seat->unread_ns + UNATTENDED_NS;

    /* That a process uses the turn which it was given is no news. */
    old &= ~TURN_CLAIM_UNREAD;
    if (claim != old && claim != (old | TURN_CLAIM_USING))
        turn_socket_wake(seat->socket);
}

bool turn_seat_update(struct turn_seat *seat, struct turn_work work, uint64_t now_ns)
{
    uint32_t claim = make_claim(seat, work, now_ns);
    atomic_store_explicit(&seat->page->oldest_job_ns, work.oldest_job_ns, memory_order_relaxed);
    publish_claim(seat, claim, now_ns);
    return claim != 0;
}

void turn_seat_rest(struct turn_seat *seat)
{
    seat->worked_ns = 0;
    if (seat->page && (atomic_load(&seat->page->claim) & TURN_CLAIM_WIDTH))
        publish_claim(seat, 0, monotonic_ns());
}

/* If the socket is full, the other side has a wake-up already. */
void turn_socket_wake(int socket)
{
    send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool turn_socket_take_wakeups(int socket)
{
    char bytes[256];
    ssize_t count = recv(socket, bytes, sizeof bytes, MSG_DONTWAIT);
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}
