#include "client/runtime/migration/block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/runtime/migration/table.h"
#include "client/runtime/migration/uses.h"

/* Each chunk can become a mapping of its own, and Linux allows a process about 65,000. */
#define MAX_CHUNKS 1024

/* A move can be lost with a worker that another job brought down. It is safe to make it again. */
#define MOVE_ATTEMPTS 4

static uint64_t last_generation;

struct migration_block *block_new(struct migration_context *owner, void *start, size_t size)
{
    size_t chunk_bytes = round_up((size + MAX_CHUNKS - 1) / MAX_CHUNKS, LEAST_CHUNK_BYTES);
    size_t chunk_count = (size + chunk_bytes - 1) / chunk_bytes;
    struct migration_block *block = malloc(sizeof *block + chunk_count);
    struct table_entry entry = {start, round_up(size, (uint64_t)getpagesize()),
                                xpud_host_copy_address(owner->context, start), block};
    if (!block || !table_add(&entry)) {
        free(block);
        return NULL;
    }
    *block = (struct migration_block){
        .owner = owner,
        .start = start,
        .size = size,
        .generation = ++last_generation,
        .chunk_bytes = chunk_bytes,
        .chunk_count = chunk_count,
    };
    memset(block->places, CHUNK_ON_HOST, chunk_count);
    list_init(&block->writers);
    list_init(&block->borrowers);
    list_append(&owner->blocks, &block->node);
    list_append(&owner->host_blocks, &block->host_node);
    return block;
}

void block_free(struct migration_block *block)
{
    table_remove(block->start);
    uses_forget(&block->writers, NULL);
    uses_forget(&block->borrowers, NULL);
    list_remove(&block->node);
    list_remove(&block->host_node);
    free(block);
}

struct chunk_range block_chunks(const struct migration_block *block, const void *start, size_t size)
{
    size_t offset = (size_t)((const char *)start - block->start);
    size_t end = offset + MIN(size, block->size);
    return (struct chunk_range){
        offset / block->chunk_bytes,
        MIN((end + block->chunk_bytes - 1) / block->chunk_bytes, block->chunk_count)};
}

bool block_host_has(const struct migration_block *block, struct chunk_range range,
                    enum chunk_place place)
{
    for (size_t i = range.first; i < range.end; i++) {
        if (block->places[i] < place)
            return false;
    }
    return true;
}

static char *range_start(const struct migration_block *block, struct chunk_range range)
{
    return block->start + range.first * block->chunk_bytes;
}

static size_t range_bytes(const struct migration_block *block, struct chunk_range range)
{
    return MIN(range.end * block->chunk_bytes, block->size) - range.first * block->chunk_bytes;
}

/* Returns the chunks at the start of `range` that are all in one place. */
static struct chunk_range first_run(const struct migration_block *block, struct chunk_range range)
{
    size_t end = range.first + 1;
    while (end < range.end && block->places[end] == block->places[range.first])
        end++;
    return (struct chunk_range){range.first, end};
}

static xpud_status set_place(struct migration_block *block, struct chunk_range run,
                             enum chunk_place place)
{
    static const int protections[] = {
        [CHUNK_ON_DEVICE] = PROT_NONE,
        [CHUNK_ON_BOTH] = PROT_READ,
        [CHUNK_ON_HOST] = PROT_READ | PROT_WRITE,
    };
    if (mprotect(range_start(block, run), range_bytes(block, run), protections[place]) < 0)
        return XPUD_ERROR_OUT_OF_MEMORY;
    if (place < block->places[run.first])
        block->generation = ++last_generation;
    memset(block->places + run.first, place, run.end - run.first);
    return XPUD_OK;
}

static xpud_status copy_run(const struct migration_block *block, struct chunk_range run,
                            xpud_direction direction)
{
    xpud_queue *queue = block->owner->queue;
    for (int attempt = 1;; attempt++) {
        xpud_event event;
        xpud_status status = xpud_migrate(queue, range_start(block, run), range_bytes(block, run),
                                          direction, &event);
        if (status == XPUD_OK)
            status = xpud_event_wait(event, XPUD_FOREVER);
        if (status == XPUD_OK || attempt == MOVE_ATTEMPTS)
            return status;
        status = xpud_queue_clear_error(queue);
        if (status)
            return status;
    }
}

static xpud_status upload_run(struct migration_block *block, struct chunk_range run)
{
    xpud_status status = set_place(block, run, CHUNK_ON_BOTH);
    if (status)
        return status;
    status = copy_run(block, run, XPUD_TO_DEVICE);
    if (status) {
        /* Only the host has these bytes, even if their pages cannot be opened again. */
        memset(block->places + run.first, CHUNK_ON_HOST, run.end - run.first);
        set_place(block, run, CHUNK_ON_HOST);
    }
    return status;
}

xpud_status block_move_to_device(struct migration_block *block, struct chunk_range range,
                                 enum chunk_place place)
{
    bool is_whole = range.first == 0 && range.end == block->chunk_count;
    for (struct chunk_range run; range.first < range.end; range.first = run.end) {
        run = first_run(block, range);
        xpud_status status = XPUD_OK;
        if (block->places[run.first] == CHUNK_ON_HOST)
            status = upload_run(block, run);
        if (status == XPUD_OK && block->places[run.first] > place)
            status = set_place(block, run, place);
        if (status)
            return status;
    }
    if (is_whole && place == CHUNK_ON_DEVICE)
        list_remove(&block->host_node);
    return XPUD_OK;
}

xpud_status block_move_to_host(struct migration_block *block, struct chunk_range range,
                               enum chunk_place place)
{
    if (list_is_empty(&block->host_node))
        list_append(&block->owner->host_blocks, &block->host_node);
    for (struct chunk_range run; range.first < range.end; range.first = run.end) {
        run = first_run(block, range);
        xpud_status status = XPUD_OK;
        if (block->places[run.first] == CHUNK_ON_DEVICE)
            status = copy_run(block, run, XPUD_TO_HOST);
        if (status == XPUD_OK && block->places[run.first] < place)
            status = set_place(block, run, place);
        if (status)
            return status;
    }
    return XPUD_OK;
}
