#include "client/cuda/session/device.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "client/cuda/driver/driver.h"
#include "proto/base/file.h"
#include "proto/base/util.h"

static struct device *_Atomic devices[MAX_ORDINALS];
static atomic_bool any_known;
static bool is_forked;

static void forget_devices(void)
{
    is_forked = true;
    any_known = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_devices);
}

static void device_free(struct device *device)
{
    if (device->page)
        munmap(device->page, sizeof *device->page);
    close_fd(&device->page_fd);
    free(device);
}

static struct device *device_new(int ordinal)
{
    struct failure ignored;
    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    device->ordinal = ordinal;
    device->page_fd = driver.cuDeviceGetUuid_v2(device->uuid, ordinal) == CU_OK
                          ? memfd_new_sized("xpud-program", sizeof *device->page, &ignored)
                          : -1;
    if (device->page_fd >= 0)
        device->page =
            memfd_map(device->page_fd, sizeof *device->page, PROT_READ | PROT_WRITE, &ignored);
    if (!device->page) {
        device_free(device);
        return NULL;
    }
    device->page->kernel_count = PROGRAM_OTHER_KERNELS + 1;
    return device;
}

struct device *device_get(int ordinal)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (is_forked || ordinal < 0 || ordinal >= MAX_ORDINALS)
        return NULL;
    struct device *known = devices[ordinal];
    struct device *made = known ? NULL : device_new(ordinal);
    if (!made)
        return known;
    pthread_once(&once, watch_forks);
    any_known = true;
    if (atomic_compare_exchange_strong(&devices[ordinal], &known, made))
        return made;
    device_free(made);
    return known;
}

struct device *device_next(const struct device *previous)
{
    for (int i = previous ? previous->ordinal + 1 : 0; any_known && i < MAX_ORDINALS; i++) {
        if (devices[i])
            return devices[i];
    }
    return NULL;
}

bool device_any_known(void)
{
    return any_known;
}

bool device_is_dismissed(const struct device *device)
{
    return atomic_load_explicit(&device->page->is_dismissed, memory_order_relaxed);
}
