/*
 * Arrays, which hold textures. The driver does not say how large one is, so its elements are
 * charged, and the daemon learns of the padding from the driver's figure for the process.
 */
#include "client/cuda/driver/driver.h"
#include "client/cuda/memory/holding.h"
#include "client/cuda/session/context.h"
#include "proto/base/util.h"

#define MAX_LEVELS 64

/* Compressed and planar formats have a byte or two for each element, with all its channels. */
static unsigned element_bytes(int format, unsigned channels)
{
    static const struct {
        int first;
        int last;
        unsigned channel_bytes;
    } formats[] = {
        {0x01, 0x01, 1}, {0x02, 0x02, 2}, {0x03, 0x03, 4}, /* unsigned */
        {0x08, 0x08, 1}, {0x09, 0x09, 2}, {0x0a, 0x0a, 4}, /* signed */
        {0x10, 0x10, 2}, {0x20, 0x20, 4},                  /* floating-point */
        {0xc0, 0xc2, 1}, {0xc3, 0xc5, 2},                  /* normalized, unsigned */
        {0xc6, 0xc8, 1}, {0xc9, 0xcb, 2},                  /* normalized, signed */
    };
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (format >= formats[i].first && format <= formats[i].last)
            return formats[i].channel_bytes * MIN(channels, 4);
    }
    return 1;
}

static double extent(size_t size, unsigned level)
{
    return (double)MAX(size >> level, 1);
}

/* A sparse or deferred array gets its memory from cuMemCreate. */
static uint64_t array_bytes(const struct cu_deep_array *shape, unsigned levels)
{
    if (!shape || shape->flags & (CU_ARRAY_SPARSE | CU_ARRAY_DEFERRED))
        return 0;
    bool has_layers = shape->flags & (CU_ARRAY_LAYERED | CU_ARRAY_CUBE);
    double elements = 0;
    for (unsigned level = 0; level < MIN(MAX(levels, 1), MAX_LEVELS); level++)
        elements += extent(shape->width, level) * extent(shape->height, level) *
                    extent(shape->depth, has_layers ? 0 : level);
    double bytes = elements * element_bytes(shape->format, shape->channels);
    return bytes > LIMIT_PROGRAM_BYTES ? UINT64_MAX : (uint64_t)bytes;
}

static enum cu_result hold(const struct cu_deep_array *shape, unsigned levels,
                           struct holding **holding)
{
    struct cu_context *context = driver_current_context();
    return holding_new(context_device(context), context, array_bytes(shape, levels), holding);
}

enum cu_result cuArrayCreate_v2(struct cu_array **array, const struct cu_flat_array *shape)
{
    struct cu_deep_array deep = {0};
    if (shape)
        deep = (struct cu_deep_array){shape->width,  shape->height,   0,
                                      shape->format, shape->channels, 0};
    struct holding *holding;
    enum cu_result result = hold(&deep, 1, &holding);
    if (result == CU_OK)
        result = driver.cuArrayCreate_v2(array, shape);
    return holding_end_allocation(holding, result, KEY_ARRAY, array);
}

enum cu_result cuArray3DCreate_v2(struct cu_array **array, const struct cu_deep_array *shape)
{
    struct holding *holding;
    enum cu_result result = hold(shape, 1, &holding);
    if (result == CU_OK)
        result = driver.cuArray3DCreate_v2(array, shape);
    return holding_end_allocation(holding, result, KEY_ARRAY, array);
}

enum cu_result cuMipmappedArrayCreate(struct cu_array **array, const struct cu_deep_array *shape,
                                      unsigned levels)
{
    struct holding *holding;
    enum cu_result result = hold(shape, levels, &holding);
    if (result == CU_OK)
        result = driver.cuMipmappedArrayCreate(array, shape, levels);
    return holding_end_allocation(holding, result, KEY_ARRAY, array);
}

enum cu_result cuArrayDestroy(struct cu_array *array)
{
    struct holding *holding = holding_take(KEY_ARRAY, (uintptr_t)array);
    return holding_end_free(holding, driver.cuArrayDestroy(array), KEY_ARRAY, (uintptr_t)array);
}

enum cu_result cuMipmappedArrayDestroy(struct cu_array *array)
{
    struct holding *holding = holding_take(KEY_ARRAY, (uintptr_t)array);
    return holding_end_free(holding, driver.cuMipmappedArrayDestroy(array), KEY_ARRAY,
                            (uintptr_t)array);
}
