/*
 * An extension of xpud's CPU driver, which carries what a Level Zero launch cannot: the number of
 * dimensions, 64-bit global offsets and a start gate. The Level Zero backend uses it where a driver
 * lists it.
 *
 * The struct is set as one more kernel argument, and stays set as other arguments do. An extension
 * function would bypass the loader, which may have wrapped the kernel's handle.
 */
#pragma once

#include <stdint.h>

#include "daemon/backend/start_gate.h"

#define RANGE_EXTENSION_NAME "ZE_xpud_launch_range"
#define RANGE_EXTENSION_INDEX UINT32_MAX

struct range_extension {
    uint32_t dimensions;     /* what get_work_dim returns, unless the launch spans more */
    uint32_t offset_high[3]; /* the bits above those of zeKernelSetGlobalOffsetExp */
    struct start_gate gate;  /* has no effect if its `stamps` is NULL */
    /* Unless NULL, each run reads this and not `gate`. */
    const struct start_gate *recorded_gate;
};
