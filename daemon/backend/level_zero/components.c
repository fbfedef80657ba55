#include "daemon/backend/level_zero/components.h"

#include "proto/base/util.h"

/*
 * Whether a component belongs in the set. A tile takes only its own components. A whole card
 * prefers card-wide ones: the first of those empties the set of its tiles' components.
 */
static bool set_admits(struct component_set *set, const struct sysman_device *device, bool on_tile,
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

static void set_add(struct component_set *set, const struct sysman_device *device, void *handle,
                    bool on_tile, uint32_t tile)
{
    if (set_admits(set, device, on_tile, tile) && set->count < MAX_COMPONENTS)
        set->items[set->count++] = (struct component){.handle = handle, .tile = on_tile ? tile : 0};
}

/* How many handles an enumeration wrote into an array of MAX_COMPONENTS; 0 if it failed. */
static uint32_t count_listed(ze_result_t result, const uint32_t *count)
{
    return result == ZE_RESULT_SUCCESS ? MIN(*count, MAX_COMPONENTS) : 0;
}

static void find_engines(struct components *components, const struct sysman_device *device)
{
    zes_engine_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = count_listed(zesDeviceEnumEngineGroups(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_engine_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES};
        if (zesEngineGetProperties(handles[i], &properties) != ZE_RESULT_SUCCESS)
            continue;
        if (properties.type == ZES_ENGINE_GROUP_ALL)
            set_add(&components->sets[READING_UTILIZATION], device, handles[i],
                    properties.onSubdevice, properties.subdeviceId);
        else if (properties.type == ZES_ENGINE_GROUP_COMPUTE_SINGLE ||
                 properties.type == ZES_ENGINE_GROUP_RENDER_SINGLE ||
                 properties.type == ZES_ENGINE_GROUP_COPY_SINGLE)
            set_add(&components->single_engines, device, handles[i], properties.onSubdevice,
                    properties.subdeviceId);
    }
}

static void find_memory(struct component_set *set, const struct sysman_device *device)
{
    zes_mem_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = count_listed(zesDeviceEnumMemoryModules(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_mem_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_MEM_PROPERTIES};
        if (zesMemoryGetProperties(handles[i], &properties) == ZE_RESULT_SUCCESS)
            set_add(set, device, handles[i], properties.onSubdevice, properties.subdeviceId);
    }
}

static bool set_covers(const struct component_set *set, bool on_tile, uint32_t tile)
{
    for (size_t i = 0; i < set->count; i++) {
        if (on_tile ? set->items[i].tile == tile : !set->on_tiles)
            return true;
    }
    return false;
}

/*
 * Power domains nest, as a package does within its card. Only the outermost domain of the card, or
 * of each tile, is counted.
 */
static void find_power(struct component_set *set, const struct sysman_device *device)
{
    zes_pwr_handle_t card = NULL;
    if (zesDeviceGetCardPowerDomain(device->handle, &card) == ZE_RESULT_SUCCESS && card)
        set_add(set, device, card, false, 0);

    zes_pwr_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = count_listed(zesDeviceEnumPowerDomains(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_power_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_POWER_PROPERTIES};
        if (zesPowerGetProperties(handles[i], &properties) == ZE_RESULT_SUCCESS &&
            !set_covers(set, properties.onSubdevice, properties.subdeviceId))
            set_add(set, device, handles[i], properties.onSubdevice, properties.subdeviceId);
    }
}

static void find_temperatures(struct component_set *sets, const struct sysman_device *device)
{
    zes_temp_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = count_listed(zesDeviceEnumTemperatureSensors(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_temp_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_TEMP_PROPERTIES};
        if (zesTemperatureGetProperties(handles[i], &properties) != ZE_RESULT_SUCCESS)
            continue;
        if (properties.type == ZES_TEMP_SENSORS_GPU)
            set_add(&sets[READING_GPU_TEMPERATURE], device, handles[i], properties.onSubdevice,
                    properties.subdeviceId);
        else if (properties.type == ZES_TEMP_SENSORS_MEMORY)
            set_add(&sets[READING_MEMORY_TEMPERATURE], device, handles[i], properties.onSubdevice,
                    properties.subdeviceId);
    }
}

static void find_clocks(struct component_set *sets, const struct sysman_device *device)
{
    zes_freq_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = count_listed(zesDeviceEnumFrequencyDomains(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_freq_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_FREQ_PROPERTIES};
        if (zesFrequencyGetProperties(handles[i], &properties) != ZE_RESULT_SUCCESS)
            continue;
        if (properties.type == ZES_FREQ_DOMAIN_GPU)
            set_add(&sets[READING_GPU_FREQUENCY], device, handles[i], properties.onSubdevice,
                    properties.subdeviceId);
        else if (properties.type == ZES_FREQ_DOMAIN_MEMORY)
            set_add(&sets[READING_MEMORY_FREQUENCY], device, handles[i], properties.onSubdevice,
                    properties.subdeviceId);
    }
}

static void find_error_sets(struct component_set *sets, const struct sysman_device *device)
{
    zes_ras_handle_t handles[MAX_COMPONENTS];
    uint32_t count = MAX_COMPONENTS;
    count = count_listed(zesDeviceEnumRasErrorSets(device->handle, &count, handles), &count);
    for (uint32_t i = 0; i < count; i++) {
        zes_ras_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_RAS_PROPERTIES};
        if (zesRasGetProperties(handles[i], &properties) != ZE_RESULT_SUCCESS)
            continue;
        enum reading reading = properties.type == ZES_RAS_ERROR_TYPE_CORRECTABLE
                                   ? READING_CORRECTABLE_ERRORS
                                   : READING_UNCORRECTABLE_ERRORS;
        set_add(&sets[reading], device, handles[i], properties.onSubdevice, properties.subdeviceId);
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
