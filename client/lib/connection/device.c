#include "client/lib/connection/device.h"

#include <string.h>

#include "client/lib/connection/properties.h"
#include "proto/job/describe.h"

static uint32_t find_parent(const Xpud__DeviceList *list, const ProtobufCBinaryData *uuid)
{
    for (uint32_t i = 0; i < list->n_devices && uuid->len == UUID_BYTES; i++) {
        const ProtobufCBinaryData *other = &list->devices[i]->uuid;
        if (other->len == UUID_BYTES && memcmp(other->data, uuid->data, UUID_BYTES) == 0)
            return i;
    }
    return XPUD_NO_PARENT;
}

bool listed_device_init(struct listed_device *device, const Xpud__DeviceList *list, uint32_t index,
                        struct failure *failure)
{
    const Xpud__Device *message = list->devices[index];
    if (!device_message_is_complete(message))
        return fail(failure, PROTOCOL, "the daemon's description of device %u is incomplete",
                    index);
    device->properties = message->properties;
    device->denied = strcmp(message->state, "denied") == 0;
    device->uuid_text = text_uuid(message->uuid.data);
    device->info = (xpud_device_info){
        .struct_size = sizeof device->info,
        .index = index,
        .parent = find_parent(list, &message->parent_uuid),
        .uuid_text = device->uuid_text.text,
        .name = message->properties->name,
        .backend = message->backend,
        .is_gpu = strcmp(message->properties->device_type, "gpu") == 0,
        .properties = &device->public_properties,
        .is_discrete = !message->uses_host_memory,
        .pci_address = message->pci_address,
    };
    if (message->nvidia) {
        device->info.registers_per_group = message->nvidia->registers_per_group;
        device->info.copy_engines = message->nvidia->copy_engines;
        device->info.has_watchdog = message->nvidia->has_watchdog;
        device->info.is_integrated = message->nvidia->is_integrated;
    }
    properties_from_message(&device->public_properties, message->properties);
    for (size_t i = 0; i < UUID_BYTES; i++)
        device->info.uuid_halves[i / 8] |= (uint64_t)message->uuid.data[i] << (8 * (i % 8));
    memcpy(device->info.uuid.bytes, message->uuid.data, UUID_BYTES);
    return true;
}
