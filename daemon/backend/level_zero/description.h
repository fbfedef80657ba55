/* Turns what a driver says about a device into properties with SYCL's meanings. */
#pragma once

#include "daemon/backend/level_zero/discovery.h"
#include "daemon/backend/properties.h"
#include "proto/base/text.h"

/*
 * A device's description. `record` points into the rest of this struct and into the found_device.
 */
struct level_zero_description {
    struct device_record record;
    struct short_text vendor;
    struct short_text driver_version;
    struct short_text version;
    struct short_text pci_address;
};

/* Fills in everything but uses_host_memory, which takes a context to find out. */
bool description_init(struct level_zero_description *description, const struct found_device *device,
                      struct failure *failure);
