/*
 * Loaders ask every platform for its devices, so a daemon that does not answer would hold up every
 * OpenCL program on the machine. A thread therefore asks it, and callers wait for a limited time.
 */
#include "client/opencl/platform/discovery.h"

#include <stdlib.h>

#include "client/opencl/platform/debug.h"
#include "client/opencl/platform/device.h"
#include "proto/base/thread_create.h"
#include "proto/base/util.h"

/* Long enough for a restart, in which the old daemon may wait 10 s for its jobs. */
#define ANSWER_TIMEOUT_NS (15 * NS_PER_S)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct device_list *found;
static struct {
    bool running;
    pthread_t thread;
    struct timespec deadline; /* one for all callers, so that later calls do not wait again */
} attempt;

static void free_list(struct device_list *list)
{
    for (cl_uint i = 0; i < list->count; i++)
        device_free(list->devices[i]);
    free(list);
}

static struct device_list *list_devices(const xpud_connection *connection, uint32_t preferred)
{
    const char *selector = secure_getenv("XPUD_DEVICE");
    bool only_preferred = selector && selector[0];
    uint32_t count = xpud_device_count(connection);
    struct device_list *list = calloc(1, sizeof *list + count * sizeof(cl_device_id));
    if (!list)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        const xpud_device_info *info;
        if ((only_preferred && i != preferred) ||
            xpud_device_get_info(connection, i, &info) != XPUD_OK ||
            !info->properties->is_available)
            continue;
        cl_device_id device = device_new(info);
        if (!device) {
            free_list(list);
            return NULL;
        }
        list->devices[list->count++] = device;
        if (i == preferred || !list->preferred)
            list->preferred = device;
    }
    if (list->count > 0)
        return list;
    debug_print("no device is available to this user; xpuctl status says why");
    free_list(list);
    return NULL;
}

static void *ask_daemon(UNUSED void *data)
{
    xpud_connection *connection;
    uint32_t preferred;
    struct device_list *list = NULL;
    if (xpud_connect(NULL, &connection) == XPUD_OK &&
        xpud_device_find(connection, NULL, &preferred) == XPUD_OK)
        list = list_devices(connection, preferred);
    else
        debug_print(xpud_last_error());
    xpud_disconnect(connection);
    return list;
}

static void start_attempt(void)
{
    attempt.running = thread_create(&attempt.thread, ask_daemon, NULL) == 0;
    /* In Unix time, because ThreadSanitizer does not know the join that takes a clock. */
    attempt.deadline = timespec_from_ns(unix_ns() + ANSWER_TIMEOUT_NS);
}

static void finish_attempt(void)
{
    void *list;
    if (!attempt.running)
        return;
    if (pthread_timedjoin_np(attempt.thread, &list, &attempt.deadline) != 0) {
        debug_print("the daemon has not answered yet; is it stopped, or still starting?");
        return;
    }
    attempt.running = false;
    found = list;
}

/* A forked child has neither the thread that asks nor one that waits for it. */
static void forget_attempt(void)
{
    pthread_mutex_init(&lock, NULL);
    attempt.running = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_attempt);
}

const struct device_list *discovery_get_devices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    finish_attempt(); /* an earlier caller may have given up on one */
    if (!found && !attempt.running) {
        start_attempt();
        finish_attempt();
    }
    const struct device_list *list = found;
    pthread_mutex_unlock(&lock);
    return list;
}
