/*
 * The devices that the program has asked about. The program knows one by an ordinal, which
 * CUDA_VISIBLE_DEVICES changes, and the daemon by its UUID.
 *
 * The driver refuses every call in a process that was forked after cuInit, and such a process may
 * have inherited our locks from threads that it lacks. It has no devices, and so only forwards.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "proto/transport/program_page.h"

#define MAX_ORDINALS 256

struct device {
    int ordinal;
    uint8_t uuid[UUID_BYTES];
    struct program_page *page;
    int page_fd;
};

/* Finds or makes a device's record, which then lasts. NULL if the driver has no such device. */
struct device *device_get(int ordinal);

/* Returns the device after `previous`, or with NULL the first; NULL at the end. */
struct device *device_next(const struct device *previous);

// NOLINTBEGIN(bugprone-macro-parentheses): `device` is declared
#define device_for_each(device) \
    for (struct device *device = device_next(NULL); device; device = device_next(device))
// NOLINTEND(bugprone-macro-parentheses)

/* If this is false, no other table of the library may be touched. */
bool device_any_known(void);

/* Whether the daemon has kicked the program. */
bool device_is_dismissed(const struct device *device);

static inline ProtobufCBinaryData device_uuid_bytes(struct device *device)
{
    return (ProtobufCBinaryData){sizeof device->uuid, device->uuid};
}
