/*
 * Chooses which of a card's Sysman components (engines, memories, power domains, sensors) give the
 * readings of one device, which is the whole card or one of its tiles.
 */
#pragma once

#include "daemon/backend/level_zero/sysman.h"
#include "daemon/backend/readings.h"

/* The most components of one kind that are read on one card. */
#define MAX_COMPONENTS 64

struct component {
    void *handle; /* of the Sysman type that its reading comes from */
    uint32_t tile;

    /* For a counter: its value and timestamp at the last reading, from which a rate is computed. */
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

/*
 * The components for each reading. The set of READING_MEMORY_SIZE also gives the used memory, and
 * the set of READING_ENERGY also gives the power.
 */
struct components {
    struct component_set sets[READING_COUNT];
    struct component_set single_engines; /* for a driver with no group of all engines */
};

/* Fills in `components`, which must be zeroed. Returns false if the device has none. */
bool components_find(struct components *components, const struct sysman_device *device);
