#include "daemon/worker/resources/initial_values.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

static bool lies_within(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

static bool chunk_fits(const Xpud__StateChunk *chunk, const struct backend_memory *slab)
{
    for (size_t i = 0; i < chunk->n_addresses; i++) {
        if (!lies_within(chunk->addresses[i], sizeof(uint64_t), chunk->data.len))
            return false;
    }
    return chunk->data.len > 0 && lies_within(chunk->offset, chunk->data.len, slab->size);
}

/* Copies a chunk, and turns the offsets of variables in it into addresses by adding `base`. */
static void copy_with_addresses(uint8_t *copy, const Xpud__StateChunk *chunk, uint64_t base)
{
    memcpy(copy, chunk->data.data, chunk->data.len);
    for (size_t i = 0; i < chunk->n_addresses; i++) {
        uint64_t address;
        memcpy(&address, copy + chunk->addresses[i], sizeof address);
        address += base;
        memcpy(copy + chunk->addresses[i], &address, sizeof address);
    }
}

static bool write_chunk(const Xpud__StateChunk *chunk, const struct worker_device *device,
                        const struct backend_memory *slab, bool is_mapped, struct failure *failure)
{
    uint64_t base = slab->address;
    if (!chunk_fits(chunk, slab))
        return fail(failure, BAD_MODULE, "the initial values of its variables are damaged");
    if (is_mapped) {
        copy_with_addresses(address_to_pointer(base + chunk->offset), chunk, base);
        return true;
    }
    uint8_t *copy = malloc(chunk->data.len);
    if (!copy)
        return fail_no_memory(failure);
    copy_with_addresses(copy, chunk, base);
    bool written = device->backend->memory_copy(device->handle, base + chunk->offset,
                                                (uintptr_t)copy, chunk->data.len, failure);
    free(copy);
    return written;
}

bool initial_values_write(const Xpud__ModuleState *state, const struct worker_device *device,
                          const struct backend_memory *slab, bool is_mapped,
                          struct failure *failure)
{
    for (size_t i = 0; i < state->n_chunks; i++) {
        if (!write_chunk(state->chunks[i], device, slab, is_mapped, failure))
            return false;
    }
    return true;
}
