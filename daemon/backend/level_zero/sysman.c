#include "daemon/backend/level_zero/sysman.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/backend/level_zero/discovery.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_DRIVERS 16
#define MAX_DEVICES 256

#define SYSMAN_VARIABLE "ZES_ENABLE_SYSMAN"

/* Entry points that the 1.4 headers lack: `find_device` is from API 1.9, the others from 1.5. */
static struct {
    ze_result_t (*init)(uint32_t flags);
    ze_result_t (*get_drivers)(uint32_t *count, zes_driver_handle_t *drivers);
    ze_result_t (*get_devices)(zes_driver_handle_t driver, uint32_t *count,
                               zes_device_handle_t *devices);
    ze_result_t (*find_device)(zes_driver_handle_t driver, ze_device_uuid_t uuid,
                               zes_device_handle_t *device, ze_bool_t *is_tile, uint32_t *tile);
} sysman_api;

/*
 * Tries zesInit in a child process. Loader 1.20 forgets a driver whose zesInit fails, and Sysman
 * could then not start in the other way either. If no child can be made, zesInit is worth a try.
 */
static bool init_may_work(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(sysman_api.init(0) == ZE_RESULT_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

static bool start_with_init(void)
{
    sysman_api.init = dlsym(RTLD_DEFAULT, "zesInit");
    sysman_api.get_drivers = dlsym(RTLD_DEFAULT, "zesDriverGet");
    sysman_api.get_devices = dlsym(RTLD_DEFAULT, "zesDeviceGet");
    sysman_api.find_device = dlsym(RTLD_DEFAULT, "zesDriverGetDeviceByUuidExp");
    unsetenv(SYSMAN_VARIABLE);
    return sysman_api.init && sysman_api.get_drivers && sysman_api.get_devices && init_may_work() &&
           sysman_api.init(0) == ZE_RESULT_SUCCESS;
}

/*
 * Finds a device in one driver. The driver's own search comes first, because only it knows the
 * UUIDs of tiles.
 */
static bool find_in_driver(zes_driver_handle_t driver, const uint8_t uuid[UUID_BYTES],
                           struct sysman_device *device)
{
    ze_device_uuid_t wanted;
    memcpy(wanted.id, uuid, UUID_BYTES);
    if (sysman_api.find_device &&
        sysman_api.find_device(driver, wanted, &device->handle, &device->is_tile, &device->tile) ==
            ZE_RESULT_SUCCESS)
        return true;

    zes_device_handle_t handles[MAX_DEVICES];
    uint32_t count = 0;
    if (sysman_api.get_devices(driver, &count, NULL) != ZE_RESULT_SUCCESS)
        return false;
    count = MIN(count, MAX_DEVICES);
    if (count == 0 || sysman_api.get_devices(driver, &count, handles) != ZE_RESULT_SUCCESS)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        zes_device_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                              .core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
        if (zesDeviceGetProperties(handles[i], &properties) == ZE_RESULT_SUCCESS &&
            memcmp(properties.core.uuid.id, uuid, UUID_BYTES) == 0) {
            *device = (struct sysman_device){.handle = handles[i]};
            return true;
        }
    }
    return false;
}

static bool find_by_uuid(const uint8_t uuid[UUID_BYTES], struct sysman_device *device,
                         struct failure *failure)
{
    zes_driver_handle_t drivers[MAX_DRIVERS];
    uint32_t count = 0;
    if (!api_check(sysman_api.get_drivers(&count, NULL), "count Sysman's drivers", failure))
        return false;
    count = MIN(count, MAX_DRIVERS);
    if (count &&
        !api_check(sysman_api.get_drivers(&count, drivers), "list Sysman's drivers", failure))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (find_in_driver(drivers[i], uuid, device))
            return true;
    }
    return fail(failure, NOT_AVAILABLE, "Sysman has no device %s", text_uuid(uuid).text);
}

/*
 * Finds a device where there is no zesInit. If ZES_ENABLE_SYSMAN is set as the driver starts, its
 * ordinary device handles serve as Sysman's too.
 */
static bool find_by_cast(const uint8_t uuid[UUID_BYTES], struct sysman_device *device,
                         struct failure *failure)
{
    if (!getenv(SYSMAN_VARIABLE) && setenv(SYSMAN_VARIABLE, "1", 1) != 0)
        return fail_errno(failure, "cannot set " SYSMAN_VARIABLE);
    const struct found_device *found = discovery_find(uuid, failure);
    if (!found)
        return false;
    *device = (struct sysman_device){
        .handle = found->parent ? found->parent->handle : found->handle,
        .is_tile = found->parent != NULL,
        .tile = found->properties.subdeviceId,
    };
    return true;
}

bool sysman_find(const uint8_t uuid[UUID_BYTES], struct sysman_device *device,
                 struct failure *failure)
{
    static bool tried;
    static bool has_init;
    if (!tried)
        has_init = start_with_init();
    tried = true;
    return has_init ? find_by_uuid(uuid, device, failure) : find_by_cast(uuid, device, failure);
}
