#include "daemon/backend/level_zero/discovery.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_DRIVERS 16
#define MAX_DEVICES 256

/*
 * Tells a timer resolution in hertz from one in nanoseconds. No timer is slower than this many
 * hertz, and none has a tick of this many nanoseconds.
 */
#define TIMER_UNIT_THRESHOLD 10000

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct found_device devices[MAX_DEVICES];
static size_t device_count;
static struct failure why_none = {.code = XPUD__CODE__NO_DEVICE,
                                  .message = "no Level Zero driver has a device"};

static uint32_t start_drivers(ze_driver_handle_t drivers[MAX_DRIVERS])
{
    api_init_drivers_fn *init_drivers = dlsym(RTLD_DEFAULT, "zeInitDrivers");
    struct api_init_drivers wanted = {.stype = STYPE_INIT_DRIVERS, .flags = INIT_DRIVERS_FLAG_GPU};
    uint32_t count = 0;
    if (init_drivers && init_drivers(&count, NULL, &wanted) == ZE_RESULT_SUCCESS && count > 0) {
        count = MIN(count, MAX_DRIVERS);
        if (init_drivers(&count, drivers, &wanted) == ZE_RESULT_SUCCESS)
            return count;
    }

    /* A process gets one attempt at zeInit, so omit the GPU flag, which rules out CPU drivers. */
    ze_result_t result = zeInit(0);
    if (result == ZE_RESULT_ERROR_UNINITIALIZED) {
        fail(&why_none, NO_DEVICE,
             "no Level Zero driver is installed, or none finds a device; "
             "the daemon's log may have a driver's reason");
        return 0;
    }
    count = 0;
    if (!api_check(result, "start Level Zero", &why_none) ||
        !api_check(zeDriverGet(&count, NULL), "count the drivers", &why_none) || count == 0)
        return 0;
    count = MIN(count, MAX_DRIVERS);
    return api_check(zeDriverGet(&count, drivers), "list the drivers", &why_none) ? count : 0;
}

/* Adds a device to the list. Returns NULL if it is left out, which does not affect the others. */
static struct found_device *add_device(ze_driver_handle_t driver, ze_device_handle_t handle,
                                       const struct found_device *parent)
{
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    if (device_count == MAX_DEVICES ||
        !api_check(zeDeviceGetProperties(handle, &properties), "describe a device", &why_none))
        return NULL;
    /* Neural and copy accelerators run no kernels. */
    if (properties.type == ZE_DEVICE_TYPE_VPU || properties.type == ZE_DEVICE_TYPE_MCA)
        return NULL;

    /* A driver from before API 1.2 answers in nanoseconds whatever it is asked for. */
    if (properties.timerResolution > 0 && properties.timerResolution < TIMER_UNIT_THRESHOLD)
        properties.timerResolution = NS_PER_S / properties.timerResolution;
    properties.name[sizeof properties.name - 1] = '\0';
    text_repair_utf8(properties.name);

    struct found_device *device = &devices[device_count++];
    *device = (struct found_device){
        .driver = driver, .handle = handle, .parent = parent, .properties = properties};
    memcpy(device->uuid, properties.uuid.id, UUID_BYTES);
    return device;
}

static void add_sub_devices(struct found_device *parent)
{
    ze_device_handle_t handles[MAX_DEVICES];
    uint32_t count = 0;
    if (zeDeviceGetSubDevices(parent->handle, &count, NULL) != ZE_RESULT_SUCCESS || count == 0)
        return;
    count = MIN(count, MAX_DEVICES);
    if (zeDeviceGetSubDevices(parent->handle, &count, handles) != ZE_RESULT_SUCCESS)
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (add_device(parent->driver, handles[i], parent))
            parent->sub_device_count++;
    }
}

static void add_driver(ze_driver_handle_t driver)
{
    ze_device_handle_t handles[MAX_DEVICES];
    uint32_t count = 0;
    if (!api_check(zeDeviceGet(driver, &count, NULL), "count the devices", &why_none) || count == 0)
        return;
    count = MIN(count, MAX_DEVICES);
    if (!api_check(zeDeviceGet(driver, &count, handles), "list the devices", &why_none))
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct found_device *device = add_device(driver, handles[i], NULL);
        if (device)
            add_sub_devices(device);
    }
}

static const struct found_device *find_uuid(const uint8_t uuid[UUID_BYTES])
{
    for (size_t i = 0; i < device_count; i++) {
        if (memcmp(devices[i].uuid, uuid, UUID_BYTES) == 0)
            return &devices[i];
    }
    return NULL;
}

/*
 * Gives devices that share a UUID distinct ones. The first keeps it, and each later one increments
 * the last byte until the value is free, so every process arrives at the same answer. There are too
 * few devices to use up all values.
 */
static void make_uuids_unique(void)
{
    _Static_assert(MAX_DEVICES <= UINT8_MAX + 1, "one byte must tell the devices apart");
    for (size_t i = 0; i < device_count; i++) {
        if (find_uuid(devices[i].uuid) == &devices[i])
            continue;
        uint8_t uuid[UUID_BYTES];
        memcpy(uuid, devices[i].uuid, UUID_BYTES);
        while (find_uuid(uuid))
            uuid[UUID_BYTES - 1]++;
        memcpy(devices[i].uuid, uuid, UUID_BYTES);
    }
}

static void discover_devices(void)
{
    ze_driver_handle_t drivers[MAX_DRIVERS];
    uint32_t count = start_drivers(drivers);
    for (uint32_t i = 0; i < count; i++)
        add_driver(drivers[i]);
    make_uuids_unique();
}

const struct found_device *discovery_list(size_t *count, struct failure *failure)
{
    pthread_once(&once, discover_devices);
    *count = device_count;
    if (device_count == 0) {
        fail(failure, NO_DEVICE, "%s", why_none.message);
        return NULL;
    }
    return devices;
}

const struct found_device *discovery_find(const uint8_t uuid[UUID_BYTES], struct failure *failure)
{
    size_t count;
    if (!discovery_list(&count, failure))
        return NULL;
    const struct found_device *device = find_uuid(uuid);
    if (!device)
        fail(failure, NO_DEVICE, "no Level Zero device has the UUID %s", text_uuid(uuid).text);
    return device;
}
