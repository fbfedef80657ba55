#include "daemon/cpu_driver/driver.h"

#include <pthread.h>
#include <string.h>

#include "daemon/backend/placement_extension.h"
#include "daemon/backend/range_extension.h"
#include "daemon/cpu_code/native.h"
#include "daemon/cpu_driver/base/host.h"
#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/crash.h"
#include "daemon/cpu_driver/scheduler.h"
#include "daemon/cpu_driver/ticks.h"
#include "daemon/log/log.h"
#include "proto/base/util.h"

/* Its address is the driver's handle. */
static ze_result_t init_result = ZE_RESULT_ERROR_UNINITIALIZED;

static bool start(struct failure *failure)
{
    if (!knobs_read(failure))
        return false;
    host_read();
    return scheduler_start(failure);
}

static void initialize(void)
{
    struct failure failure;
    if (!start(&failure)) {
        log_error("the CPU device is not available: %s", failure.message);
        return;
    }
    ticks_start();
    crash_watch();
    init_result = ZE_RESULT_SUCCESS;
}

/* The flags choose among kinds of driver, but whoever loads this one has chosen it by name. */
static ze_result_t init(UNUSED ze_init_flags_t flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return init_result;
}

static ze_result_t get(uint32_t *count, ze_driver_handle_t *drivers)
{
    if (init_result == ZE_RESULT_SUCCESS && api_list(1, count, drivers))
        drivers[0] = (ze_driver_handle_t)&init_result;
    return init_result;
}

static ze_result_t get_api_version(UNUSED ze_driver_handle_t driver, ze_api_version_t *version)
{
    *version = ZE_API_VERSION_1_4;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_properties(UNUSED ze_driver_handle_t driver,
                                  ze_driver_properties_t *properties)
{
    struct digest target = native_target();
    memcpy(properties->uuid.id, target.bytes, sizeof properties->uuid.id);
    properties->driverVersion = NATIVE_VERSION << 24 | LLVM_VERSION << 16;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_extensions(UNUSED ze_driver_handle_t driver, uint32_t *count,
                                  ze_driver_extension_properties_t *out)
{
    const struct {
        ze_driver_extension_properties_t properties;
        bool offered;
    } known[] = {
        {{ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ZE_MAKE_VERSION(1, 0)}, true},
        {{ZE_GLOBAL_OFFSET_EXP_NAME, ZE_MAKE_VERSION(1, 0)}, true},
        {{RANGE_EXTENSION_NAME, ZE_MAKE_VERSION(1, 0)}, true},
        {{"ZE_extension_external_memmap_sysmem", ZE_MAKE_VERSION(1, 0)},
         knobs.host_import == HOST_IMPORT_EXTENSION},
        {{PLACEMENT_EXTENSION_NAME, ZE_MAKE_VERSION(1, 0)}, knobs.discrete && knobs.places_memory},
    };
    ze_driver_extension_properties_t extensions[LENGTH(known)];
    uint32_t available = 0;
    for (size_t i = 0; i < LENGTH(known); i++) {
        if (known[i].offered)
            extensions[available++] = known[i].properties;
    }
    if (api_list(available, count, out))
        memcpy(out, extensions, *count * sizeof *out);
    return ZE_RESULT_SUCCESS;
}

void driver_fill_global_table(ze_global_dditable_t *table)
{
    table->pfnInit = init;
}

void driver_fill_table(ze_driver_dditable_t *table)
{
    table->pfnGet = get;
    table->pfnGetApiVersion = get_api_version;
    table->pfnGetProperties = get_properties;
    table->pfnGetExtensionProperties = get_extensions;
}
