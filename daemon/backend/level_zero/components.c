#include "daemon/backend/level_zero/components.h"

#include "proto/base/util.h"

/* Whether the component belongs in the set. The card's own drives out those of its tiles. */
static bool admit(struct component_set *set, const struct sysman_device *device, bool on_tile,
                  uint32_t tile)
{
    if (device->is_tile)
        return on_tile && tile == device->tile;
    if (set->count > 0 && on_tile != set->on_tiles) {
        if (on_tile)
            return false;
        set->count = 0;
    }
    set->on_tiles = on_tile;
    return true;
}

static void add(struct component_set *set, const struct sysman_device *device, void *handle,
                bool on_tile, uint32_t tile)
{
    if (admit(set, device, on_tile, tile) && set->count < MAX_COMPONENTS)
        set->items[set->count++] = (struct component){.handle = handle, .tile = on_tile ? tile : 0};
}

/* How many handles a call that had room for MAX_COMPONENTS wrote. */
static uint32_t listed(ze_result_t result, const uint32_t *count)
{
    return result == ZE_RESULT_SUCCESS ? MIN(*count, MAX_COMPONENTS) : 0;
}

static void find_engines(struct components *components, const struct sysman_device *device)
{
    zes_engine_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = listed(zesDeviceEnumEngineGroups(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_engine_properties_t it = {.stype = ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES};
        if (zesEngineGetProperties(handles[i], &it) != ZE_RESULT_SUCCESS)
            continue;
        if (it.type == ZES_ENGINE_GROUP_ALL)
            add(&components->sets[READING_UTILIZATION], device, handles[i], it.onSubdevice,
                it.subdeviceId);
        else if (it.type == ZES_ENGINE_GROUP_COMPUTE_SINGLE ||
                 it.type == ZES_ENGINE_GROUP_RENDER_SINGLE ||
                 it.type == ZES_ENGINE_GROUP_COPY_SINGLE)
            add(&components->single_engines, device, handles[i], it.onSubdevice, it.subdeviceId);
    }
}

static void find_memory(struct component_set *set, const struct sysman_device *device)
{
    zes_mem_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = listed(zesDeviceEnumMemoryModules(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_mem_properties_t it = {.stype = ZES_STRUCTURE_TYPE_MEM_PROPERTIES};
        if (zesMemoryGetProperties(handles[i], &it) == ZE_RESULT_SUCCESS)
            add(set, device, handles[i], it.onSubdevice, it.subdeviceId);
    }
}

static bool has_place(const struct component_set *set, bool on_tile, uint32_t tile)
{
    for (size_t i = 0; i < set->count; i++) {
        if (on_tile ? set->items[i].tile == tile : !set->on_tiles)
            return true;
    }
    return false;
}

/* Domains nest, as a package does within its card, so only the outermost in each place counts. */
static void find_power(struct component_set *set, const struct sysman_device *device)
{
    zes_pwr_handle_t card = NULL;
    if (zesDeviceGetCardPowerDomain(device->handle, &card) == ZE_RESULT_SUCCESS && card)
        add(set, device, card, false, 0);

    zes_pwr_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = listed(zesDeviceEnumPowerDomains(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_power_properties_t it = {.stype = ZES_STRUCTURE_TYPE_POWER_PROPERTIES};
        if (zesPowerGetProperties(handles[i], &it) == ZE_RESULT_SUCCESS &&
            !has_place(set, it.onSubdevice, it.subdeviceId))
            add(set, device, handles[i], it.onSubdevice, it.subdeviceId);
    }
}

static void find_temperatures(struct component_set *sets, const struct sysman_device *device)
{
    zes_temp_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = listed(zesDeviceEnumTemperatureSensors(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_temp_properties_t it = {.stype = ZES_STRUCTURE_TYPE_TEMP_PROPERTIES};
        if (zesTemperatureGetProperties(handles[i], &it) != ZE_RESULT_SUCCESS)
            continue;
        if (it.type == ZES_TEMP_SENSORS_GPU)
            add(&sets[READING_GPU_TEMPERATURE], device, handles[i], it.onSubdevice, it.subdeviceId);
        else if (it.type == ZES_TEMP_SENSORS_MEMORY)
            add(&sets[READING_MEMORY_TEMPERATURE], device, handles[i], it.onSubdevice,
                it.subdeviceId);
    }
}

static void find_clocks(struct component_set *sets, const struct sysman_device *device)
{
    zes_freq_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = listed(zesDeviceEnumFrequencyDomains(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_freq_properties_t it = {.stype = ZES_STRUCTURE_TYPE_FREQ_PROPERTIES};
        if (zesFrequencyGetProperties(handles[i], &it) != ZE_RESULT_SUCCESS)
            continue;
        if (it.type == ZES_FREQ_DOMAIN_GPU)
            add(&sets[READING_GPU_FREQUENCY], device, handles[i], it.onSubdevice, it.subdeviceId);
        else if (it.type == ZES_FREQ_DOMAIN_MEMORY)
            add(&sets[READING_MEMORY_FREQUENCY], device, handles[i], it.onSubdevice,
                it.subdeviceId);
    }
}

static void find_error_sets(struct component_set *sets, const struct sysman_device *device)
{
    zes_ras_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = listed(zesDeviceEnumRasErrorSets(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_ras_properties_t it = {.stype = ZES_STRUCTURE_TYPE_RAS_PROPERTIES};
        if (zesRasGetProperties(handles[i], &it) != ZE_RESULT_SUCCESS)
            continue;
        enum reading reading = it.type == ZES_RAS_ERROR_TYPE_CORRECTABLE
                                   ? READING_CORRECTABLE_ERRORS
                                   : READING_UNCORRECTABLE_ERRORS;
        add(&sets[reading], device, handles[i], it.onSubdevice, it.subdeviceId);
    }
}

bool components_find(struct components *components, const struct sysman_device *device)
{
    find_engines(components, device);
    find_memory(&components->sets[READING_MEMORY_SIZE], device);
    find_power(&components->sets[READING_ENERGY], device);
    find_temperatures(components->sets, device);
    find_clocks(components->sets, device);
    find_error_sets(components->sets, device);

    size_t count = components->single_engines.count;
    for (enum reading reading = 0; reading < READING_COUNT; reading++)
        count += components->sets[reading].count;
    return count > 0;
}
