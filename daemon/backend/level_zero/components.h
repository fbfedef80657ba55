/* Chooses, among all that Sysman lists for a card, the components behind one device's readings. */
#pragma once

#include "daemon/backend/level_zero/sysman.h"
#include "daemon/backend/readings.h"

/* Of one kind, on one card. */
#define MAX_COMPONENTS 64

struct component {
    void *handle; /* of the Sysman type that its reading comes from */
    uint32_t tile;

    /* For a counter: what it and its clock read last time. */
    bool has_last;
    uint64_t last_count;
    uint64_t last_us;
};

/* The components that together give one reading: the card's own, or else those of its tiles. */
struct component_set {
    struct component items[MAX_COMPONENTS];
    size_t count;
    bool on_tiles;
};

/* The sets of READING_MEMORY_SIZE and READING_ENERGY also serve used memory and power. */
struct components {
    struct component_set sets[READING_COUNT];
    struct component_set single_engines; /* for a driver with no group of all engines */
};

/* `components` starts as zeroes. False if the device has none. */
bool components_find(struct components *components, const struct sysman_device *device);
