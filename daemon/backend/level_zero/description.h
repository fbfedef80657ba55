/* Turns what a driver says about a device into properties with SYCL's meanings. */
#pragma once

#include "daemon/backend/level_zero/discovery.h"
#include "daemon/backend/properties.h"
#include "proto/base/text.h"

/* The record points into this struct and into the found device. */
struct description {
    struct device_record record;
    struct short_text vendor;
    struct short_text driver_version;
    struct short_text version;
    struct short_text pci_address;
};

/* Fills in everything but uses_host_memory, which takes a context to find out. */
bool description_init(struct description *description, const struct found_device *device,
                      struct failure *failure);
