#include "client/runtime/migration/touch.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "client/preload/preload.h"
#include "client/runtime/migration/contexts.h"
#include "client/runtime/migration/table.h"
#include "client/runtime/migration/uses.h"
#include "proto/base/thread_create.h"

/* The most that one fault brings back as the host goes through a block. */
#define READ_AHEAD_BYTES ((size_t)32 << 20)

/* How long a block is kept for a touch that waits for jobs, and for one that has been served. */
#define KEEP_FOR_WAITING_NS (10 * BLOCK_POLL_NS)
#define KEEP_FOR_SERVED_NS (200 * NS_PER_US)

enum touch_answer {
    TOUCH_UNANSWERED,
    TOUCH_SERVED,
    TOUCH_BUSY, /* jobs may still write the block; ask again */
    TOUCH_REFUSED,
};

struct touch_request {
    const void *address;
    struct preload_last_fault *last;
    pthread_t thread;
    struct touch_request *next;
    atomic_uint answer;
};

static struct touch_request *_Atomic requests;
static atomic_uint posted;   /* counts requests, for the thread to sleep on */
static pid_t served_process; /* guarded by the migration lock; a forked child has no thread */

static void futex_wait(atomic_uint *word, unsigned value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* ---- The thread ---- */

static void keep_block(struct migration_block *block, pthread_t toucher, uint64_t duration_ns)
{
    block->kept_until_ns = monotonic_ns() + duration_ns;
    block->toucher = toucher;
}

/* A fault brings as many chunks as the host has just before it, so the steps double. */
static struct chunk_range widen_fault(const struct migration_block *block, size_t chunk,
                                      enum chunk_place place)
{
    if (block->advice == MIGRATION_ADVICE_PREFER_HOST && place == CHUNK_ON_BOTH)
        return (struct chunk_range){0, block->chunk_count};
    size_t most =
        block->advice == MIGRATION_ADVICE_PREFER_DEVICE ? 1 : READ_AHEAD_BYTES / block->chunk_bytes;
    size_t behind = 0;
    while (behind < MIN(chunk, most) && block->places[chunk - behind - 1] >= place)
        behind++;
    return (struct chunk_range){chunk, MIN(chunk + MAX(behind, 1), block->chunk_count)};
}

static enum touch_answer bring_to_host(struct migration_block *block, struct chunk_range range,
                                       enum chunk_place place, pthread_t toucher)
{
    if (!block_host_has(block, range, CHUNK_ON_BOTH) && uses_are_pending(&block->writers)) {
        keep_block(block, toucher, KEEP_FOR_WAITING_NS);
        return TOUCH_BUSY;
    }
    uint64_t start_ns = monotonic_ns();
    xpud_status status = block_move_to_host(block, range, place);
    /* With no mappings left to split the block, it can still be opened as a whole. */
    if (status == XPUD_ERROR_OUT_OF_MEMORY)
        status = uses_are_pending(&block->writers)
                     ? XPUD_ERROR_NOT_READY
                     : block_move_to_host(block, (struct chunk_range){0, block->chunk_count},
                                          CHUNK_ON_HOST);
    if (status == XPUD_ERROR_NOT_READY)
        return TOUCH_BUSY;
    if (status) {
        dprintf(STDERR_FILENO, "xpud: cannot bring shared memory at %p back from the device: %s\n",
                (void *)block->start,
                status == XPUD_ERROR_OUT_OF_MEMORY ? "out of memory" : xpud_last_error());
        return TOUCH_REFUSED;
    }
    keep_block(block, toucher, KEEP_FOR_SERVED_NS + (monotonic_ns() - start_ns));
    return TOUCH_SERVED;
}

/*
 * Not every system says whether a fault was a write. So the first is taken for a read. If the
 * thread faults again with the access that it was given, that is a write, and a third is neither.
 */
static enum touch_answer answer_request(struct touch_request *request)
{
    struct migration_block *block = table_find(request->address).block;
    if (!block)
        return TOUCH_REFUSED;
    size_t chunk = block_chunks(block, request->address, 1).first;
    struct preload_last_fault fault = {block->generation, chunk, 0};
    if (request->last->generation == fault.generation && request->last->chunk == chunk)
        fault.repeats = request->last->repeats + 1;
    if (fault.repeats > 1)
        return TOUCH_REFUSED;
    enum chunk_place place = fault.repeats ? CHUNK_ON_HOST : CHUNK_ON_BOTH;
    struct chunk_range range = {chunk, chunk + 1};
    if (!block_host_has(block, range, place))
        range = widen_fault(block, chunk, place);
    enum touch_answer answer = bring_to_host(block, range, place, request->thread);
    if (answer == TOUCH_SERVED)
        *request->last = fault;
    return answer;
}

static void *serve_requests(UNUSED void *data)
{
    pthread_setname_np(pthread_self(), "xpud-migration");
    for (;;) {
        unsigned seen = posted;
        struct touch_request *request = atomic_exchange(&requests, NULL);
        if (!request)
            futex_wait(&posted, seen);
        while (request) {
            struct touch_request *next = request->next;
            migration_lock();
            request->answer = answer_request(request);
            migration_unlock();
            futex_wake(&request->answer);
            request = next;
        }
    }
    return NULL;
}

/* ---- The hooks, which run on the program's threads ---- */

/* Signals are blocked, so that no handler can jump away while the thread has the request. */
static enum touch_answer ask(struct touch_request *request)
{
    request->next = requests;
    while (!atomic_compare_exchange_weak(&requests, &request->next, request))
        continue;
    posted++;
    futex_wake(&posted);
    while (request->answer == TOUCH_UNANSWERED)
        futex_wait(&request->answer, TOUCH_UNANSWERED);
    /* Unlike the C library's function, the system call is no cancellation point. */
    struct timespec pause = timespec_from_ns(BLOCK_POLL_NS);
    if (request->answer == TOUCH_BUSY)
        syscall(SYS_nanosleep, &pause, NULL);
    return request->answer;
}

static bool serve_fault(const void *address, struct preload_last_fault *last)
{
    struct touch_request request = {.address = address, .last = last, .thread = pthread_self()};
    return migration_manages(address) && ask(&request) != TOUCH_REFUSED;
}

/*
 * Reading a byte of each chunk brings it back. The host copy then keeps those bytes, even if a
 * launch protects the block again.
 */
static const void *prepare_output(const void *buffer, size_t size)
{
    struct table_entry entry = table_find(buffer);
    if (!entry.block || size == 0)
        return buffer;
    const volatile char *bytes = entry.start;
    size_t first = (size_t)((const char *)buffer - entry.start);
    size_t end = first + MIN(size, entry.size - first);
    for (size_t offset = first; offset < end; offset = round_up(offset + 1, LEAST_CHUNK_BYTES))
        (void)bytes[offset];
    return entry.host_copy + first;
}

bool touch_start(void)
{
    static const struct preload_hooks hooks = {migration_manages, prepare_output, serve_fault};
    preload_attach_fn *attach = dlsym(RTLD_DEFAULT, PRELOAD_ATTACH_NAME);
    pthread_t thread;
    migration_lock();
    if (served_process != getpid()) {
        requests = NULL;
        if (thread_create(&thread, serve_requests, NULL) == 0) {
            pthread_detach(thread);
            served_process = getpid();
        }
    }
    bool has_thread = served_process == getpid();
    migration_unlock();
    return has_thread && attach && attach(&hooks);
}
