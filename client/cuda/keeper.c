#include "client/cuda/keeper.h"

#include <stdlib.h>
#include <string.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/driver/names.h"
#include "client/cuda/memory/cached.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/connection.h"
#include "client/cuda/session/context.h"
#include "client/cuda/suspension.h"
#include "client/cuda/work/timing.h"
#include "client/cuda/work/turns.h"
#include "proto/base/text.h"
#include "proto/base/thread.h"

#define TICK_NS (100 * NS_PER_MS)

/* A daemon that refuses the program logs each attempt. */
#define CONNECT_INTERVAL_NS NS_PER_S

/* Guarded by the account lock. */
static struct use {
    bool is_used;     /* it has had a context */
    uint64_t told_on; /* the connection that knows of it */
} uses[MAX_ORDINALS];

/* Read once, since the program may change its environment while the keeper runs. */
static char label[LIMIT_LABEL_BYTES + 1];
static bool always_times;

static atomic_bool is_exiting;

static void open_program(struct device *device)
{
    struct failure ignored;
    Xpud__OpenProgram message = XPUD__OPEN_PROGRAM__INIT;
    message.device_uuid = device_uuid_bytes(device);
    message.label = label;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .send_fd = &device->page_fd};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_PROGRAM;
    call.request.open_program = &message;
    if (connection_call(&call, &ignored) && call.second_reply_fd >= 0)
        turns_take_seat(device, call.reply_fd, take_fd(&call.second_reply_fd));
    link_call_fini(&call);
}

/* Tells a daemon that does not know it yet what the program has on the device. */
static void introduce(struct device *device)
{
    struct use *use = &uses[device->ordinal];
    const uint64_t connection = connection_number();
    account_lock();
    if (connection != 0 && use->told_on != connection) {
        use->told_on = connection;
        account_repeat(device);
        if (use->is_used)
            open_program(device);
    }
    account_unlock();
}

void keeper_update_timing(void)
{
    bool is_wanted = always_times;
    device_for_each(device) is_wanted |= unix_ns() < device->page->time_until_ns;
    timing_update(is_wanted);
}

static bool is_dismissed(void)
{
    bool any = false;
    device_for_each(device) any |= device_is_dismissed(device);
    return any;
}

/* A program that was kicked stays away. With no daemon to resume it, none stays suspended. */
static void keep_connected(void)
{
    static uint64_t tried_ns;
    if (connection_number() != 0 || monotonic_ns() < tried_ns + CONNECT_INTERVAL_NS)
        return;
    tried_ns = monotonic_ns();
    device_for_each(device) device->page->suspension = 0;
    if (is_dismissed()) {
        device_for_each(device) device->page->is_dismissed = true;
    } else {
        connection_renew();
    }
}

static void *keep(UNUSED void *data)
{
    const struct timespec tick = timespec_from_ns(TICK_NS);
    while (nanosleep(&tick, NULL) <= 0 && !is_exiting) {
        keep_connected();
        device_for_each(device) introduce(device);
        if (suspension_follow_orders())
            continue;
        keeper_update_timing();
        device_for_each(device)
        {
            cached_recount(device);
            account_settle(device);
        }
    }
    return NULL;
}

static void stop_threads(void)
{
    is_exiting = true;
    if (device_any_known())
        turns_stop();
}

static void start_keeper(void)
{
    const char *given_label = secure_getenv("XPUD_LABEL");
    const char *timing = secure_getenv(CUDA_TIMING_VARIABLE);
    text_copy(label, sizeof label, given_label ? given_label : "");
    always_times = timing && strcmp(timing, "1") == 0;
    struct failure ignored;
    pthread_t thread;
    if (thread_start(&thread, "xpud-keeper", keep, NULL, &ignored))
        pthread_detach(thread);
    atexit(stop_threads);
}

static void on_context_added(struct device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct use *use = &uses[device->ordinal];
    if (use->is_used)
        return;
    *use = (struct use){.is_used = true};
    pthread_once(&once, start_keeper);
    turns_start(device);
    introduce(device);
}

__attribute__((constructor)) static void watch_contexts(void)
{
    context_on_added(on_context_added);
}
