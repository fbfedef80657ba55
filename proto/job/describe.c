#include "proto/job/describe.h"

#include "proto/limits.h"

bool device_message_is_complete(const Xpud__Device *device)
{
    return device && device->uuid.len == UUID_BYTES &&
           (device->parent_uuid.len == 0 || device->parent_uuid.len == UUID_BYTES) &&
           device->properties && device->properties->n_max_work_item_sizes == 3 &&
           device->properties->n_max_work_groups == 3;
}

const char *memory_kind_name(Xpud__MemoryKind kind)
{
    switch (kind) {
    case XPUD__MEMORY_KIND__MEMORY_HOST:
        return "host";
    case XPUD__MEMORY_KIND__MEMORY_DEVICE:
        return "device";
    case XPUD__MEMORY_KIND__MEMORY_SHARED:
        return "shared";
    default:
        return NULL;
    }
}
