/* The public functions that choose a device: by index, type, UUID or rank. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/lib/base/error.h"
#include "client/lib/connection/connection.h"

/* A selector of up to this many digits is an index. A longer one is the start of a UUID. */
#define MAX_INDEX_DIGITS 3

/*
 * Finds the first available device of `type`, or of any type for NULL. If none is available it
 * gives the first of that type, so that opening it tells the user what is wrong.
 */
static bool find_by_type(const xpud_connection *connection, const char *type, uint32_t *index)
{
    bool found = false;
    for (uint32_t i = 0; i < connection->device_count; i++) {
        const Xpud__DeviceProperties *properties = connection->devices[i].properties;
        if (type && strcasecmp(properties->device_type, type) != 0)
            continue;
        if (!found || properties->is_available)
            *index = i;
        found = true;
        if (properties->is_available)
            break;
    }
    return found;
}

static bool find_by_uuid(const xpud_connection *connection, const char *selector, uint32_t *index,
                         struct failure *failure)
{
    uint8_t uuid[UUID_BYTES];
    /* nvidia-smi prints "GPU-" before a UUID. */
    int digits =
        text_parse_uuid_prefix(selector + (strncasecmp(selector, "GPU-", 4) ? 0 : 4), uuid);
    if (digits <= 0)
        return fail(failure, NO_DEVICE, "'%s' is not an index, a UUID, gpu or cpu", selector);

    uint32_t matches = 0;
    for (uint32_t i = 0; i < connection->device_count; i++) {
        const uint8_t *bytes = connection->devices[i].info.uuid.bytes;
        size_t whole = (size_t)digits / 2;
        if (memcmp(bytes, uuid, whole) == 0 &&
            (digits % 2 == 0 || (bytes[whole] & 0xf0) == uuid[whole])) {
            *index = i;
            matches++;
        }
    }
    if (matches == 0)
        return fail(failure, NO_DEVICE, "no device's UUID starts with %s", selector);
    return matches == 1 ||
           fail(failure, NO_DEVICE, "the UUIDs of %u devices start with %s", matches, selector);
}

static bool find_by_selector(const xpud_connection *connection, const char *selector,
                             uint32_t *index, struct failure *failure)
{
    if (connection->device_count == 0)
        return fail(failure, NO_DEVICE, "the daemon has no device; xpuctl status says why");
    if (!selector || !selector[0]) {
        if (!find_by_type(connection, "gpu", index) || connection->devices[*index].denied)
            find_by_type(connection, NULL, index);
        return true;
    }
    if (strcasecmp(selector, "gpu") == 0 || strcasecmp(selector, "cpu") == 0)
        return find_by_type(connection, selector, index) ||
               fail(failure, NO_DEVICE, "the daemon has no %s device; xpuctl status says why",
                    selector);
    size_t digits = strspn(selector, "0123456789");
    if (selector[digits] != '\0' || digits > MAX_INDEX_DIGITS)
        return find_by_uuid(connection, selector, index, failure);
    *index = (uint32_t)strtoul(selector, NULL, 10);
    return connection_get_device(connection, *index, failure) != NULL;
}

xpud_status xpud_device_find(const xpud_connection *connection, const char *selector,
                             uint32_t *index)
{
    if (!connection || !index)
        return error_null();
    struct failure failure;
    uint32_t found;
    if (!find_by_selector(connection, selector ? selector : secure_getenv("XPUD_DEVICE"), &found,
                          &failure))
        return error_report(&failure);
    *index = found;
    return XPUD_OK;
}

xpud_status xpud_device_find_uuid(const xpud_connection *connection, const xpud_uuid *uuid,
                                  uint32_t *index)
{
    if (!uuid)
        return error_null();
    struct short_text text = text_uuid(uuid->bytes);
    return xpud_device_find(connection, text.text, index);
}

static bool is_whole_gpu(const struct listed_device *device)
{
    return device->info.is_gpu && !device->denied && device->info.parent == XPUD_NO_PARENT;
}

xpud_status xpud_device_for_rank(const xpud_connection *connection, uint64_t rank, uint32_t *index)
{
    if (!connection || !index)
        return error_null();
    uint32_t gpu_count = 0;
    for (uint32_t i = 0; i < connection->device_count; i++)
        gpu_count += is_whole_gpu(&connection->devices[i]);
    if (gpu_count == 0)
        return xpud_device_find(connection, NULL, index);

    uint64_t to_skip = rank % gpu_count;
    for (*index = 0; !is_whole_gpu(&connection->devices[*index]) || to_skip-- > 0;)
        ++*index;
    return XPUD_OK;
}
