#include "client/runtime/migration/contexts.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "client/preload/preload.h"
#include "client/runtime/migration/table.h"
#include "client/runtime/migration/uses.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list contexts = {&contexts, &contexts};
static bool is_preloaded;

/* A forked child has no block's pages, and a thread that is gone may have held the lock. */
static void forget_all_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    list_init(&contexts);
    table_clear();
}

__attribute__((constructor)) static void set_up(void)
{
    is_preloaded = dlsym(RTLD_DEFAULT, PRELOAD_ATTACH_NAME);
    pthread_atfork(NULL, NULL, forget_all_in_child);
}

void migration_lock(void)
{
    pthread_mutex_lock(&lock);
}

void migration_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool contexts_can_migrate(const xpud_context *context)
{
    return is_preloaded && xpud_context_device(context)->is_discrete;
}

struct migration_context *contexts_find(const xpud_context *context)
{
    list_for_each (record, &contexts, struct migration_context, node) {
        if (record->context == context)
            return record;
    }
    return NULL;
}

struct migration_context *contexts_find_or_add(xpud_context *context)
{
    struct migration_context *record = contexts_find(context);
    if (record || !(record = calloc(1, sizeof *record)))
        return record;
    record->context = context;
    list_init(&record->blocks);
    list_init(&record->host_blocks);
    list_init(&record->early_kernels);
    list_append(&contexts, &record->node);
    return record;
}

void migration_forget_context(xpud_context *context)
{
    migration_lock();
    struct migration_context *record = contexts_find(context);
    if (record) {
        list_for_each (block, &record->blocks, struct migration_block, node)
            block_free(block);
        uses_forget(&record->early_kernels, NULL);
        list_remove(&record->node);
    }
    migration_unlock();
    if (record)
        xpud_queue_close(record->queue);
    free(record);
}

void migration_forget_queue(xpud_queue *queue)
{
    if (!queue)
        return;
    migration_lock();
    list_for_each (record, &contexts, struct migration_context, node) {
        uses_forget(&record->early_kernels, queue);
        list_for_each (block, &record->blocks, struct migration_block, node) {
            uses_forget(&block->writers, queue);
            uses_forget(&block->borrowers, queue);
        }
    }
    migration_unlock();
}
