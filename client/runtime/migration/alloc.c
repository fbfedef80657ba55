/* Decides which blocks migrate, and frees them. */
#include "client/runtime/migration/migration.h"

#include "client/runtime/migration/contexts.h"
#include "client/runtime/migration/table.h"
#include "client/runtime/migration/touch.h"
#include "client/runtime/migration/uses.h"

/* Kernels reach a smaller block in host pages in less time than a move takes. */
#define LEAST_MIGRATING_BYTES LEAST_CHUNK_BYTES

/* Starts managing a new block. The migration lock is held. */
static bool adopt_block(xpud_context *context, void *start, size_t size)
{
    static const xpud_queue_options options = {sizeof options, .priority = XPUD_PRIORITY_HIGH};
    struct migration_context *record = contexts_find_or_add(context);
    /* A kernel that is already behind a wait could use the block, and nothing would move it. */
    return record && !uses_are_pending(&record->early_kernels) &&
           (record->queue || xpud_queue_open(context, &options, &record->queue) == XPUD_OK) &&
           block_new(record, start, size);
}

static bool alloc_migrating(xpud_context *context, size_t size, size_t alignment, void **pointer)
{
    xpud_alloc_options options = {sizeof options, alignment, .migrating = true};
    if (size < LEAST_MIGRATING_BYTES || !contexts_can_migrate(context) || !touch_start() ||
        xpud_alloc_with(context, XPUD_MEMORY_SHARED, size, &options, pointer))
        return false;
    migration_lock();
    bool adopted = adopt_block(context, *pointer, size);
    migration_unlock();
    if (!adopted)
        xpud_free(context, *pointer);
    return adopted;
}

xpud_status migration_alloc(xpud_context *context, size_t size, size_t alignment, void **pointer)
{
    xpud_alloc_options options = {.struct_size = sizeof options, .alignment = alignment};
    return alloc_migrating(context, size, alignment, pointer)
               ? XPUD_OK
               : xpud_alloc_with(context, XPUD_MEMORY_SHARED, size, &options, pointer);
}

bool migration_manages(const void *pointer)
{
    return table_find(pointer).block;
}

xpud_status migration_free(xpud_context *context, void *pointer)
{
    if (migration_manages(pointer)) {
        migration_lock();
        struct migration_block *block = table_find(pointer).block;
        if (block && block->start == pointer && block->owner->context == context)
            block_free(block);
        migration_unlock();
    }
    return xpud_free(context, pointer);
}

void migration_advise(const void *pointer, enum migration_advice advice)
{
    migration_lock();
    struct migration_block *block = table_find(pointer).block;
    if (block)
        block->advice = advice;
    migration_unlock();
}
