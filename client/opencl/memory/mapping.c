#include "client/opencl/memory/mapping.h"

#include <stdlib.h>

#include "client/opencl/context/inherited.h"

#define HOST_ALIGNMENT 256

bool host_memory_alloc(struct host_memory *memory, xpud_context *context, size_t size)
{
    void *address;
    if (xpud_alloc(context, XPUD_MEMORY_HOST, size, &address) == XPUD_OK)
        *memory = (struct host_memory){address, xpud_context_retain(context)};
    else if (posix_memalign(&address, HOST_ALIGNMENT, size) == 0)
        *memory = (struct host_memory){address, NULL};
    return memory->address != NULL;
}

static void host_memory_free(struct host_memory *memory)
{
    if (memory->pinned_by)
        xpud_free(memory->pinned_by, memory->address);
    else
        free(memory->address);
    xpud_context_close(memory->pinned_by);
}

void mapping_unref(struct buffer_mapping *mapping)
{
    if (--mapping->refs == 0) {
        host_memory_free(&mapping->own);
        free(mapping);
    }
}

void mapping_list_init(struct mapping_list *list, cl_context context)
{
    *list = (struct mapping_list){.context = context};
    pthread_mutex_init(&list->lock, NULL);
    list_init(&list->mappings);
}

void mapping_list_fini(struct mapping_list *list)
{
    list_for_each (mapping, &list->mappings, struct buffer_mapping, node) {
        inherited_remove(mapping->pointer);
        mapping_unref(mapping);
    }
    host_memory_free(&list->mirror);
    pthread_mutex_destroy(&list->lock);
}

void mapping_list_add(struct mapping_list *list, struct buffer_mapping *mapping)
{
    const xpud_region *box = &mapping->to_host;
    inherited_add(list->context, mapping->pointer,
                  (box->slices - 1) * box->destination.slice +
                      (box->rows - 1) * box->destination.row + box->row_bytes);
    pthread_mutex_lock(&list->lock);
    list_append(&list->mappings, &mapping->node);
    pthread_mutex_unlock(&list->lock);
}

struct buffer_mapping *mapping_list_take(struct mapping_list *list, const void *pointer)
{
    struct buffer_mapping *found = NULL;
    pthread_mutex_lock(&list->lock);
    list_for_each (mapping, &list->mappings, struct buffer_mapping, node) {
        if (mapping->pointer == pointer)
            found = mapping;
    }
    if (found)
        list_remove(&found->node);
    pthread_mutex_unlock(&list->lock);
    if (found)
        inherited_remove(pointer);
    return found;
}

cl_uint mapping_list_count(struct mapping_list *list)
{
    pthread_mutex_lock(&list->lock);
    size_t count = list_length(&list->mappings);
    pthread_mutex_unlock(&list->lock);
    return (cl_uint)count;
}

char *mapping_list_get_mirror(struct mapping_list *list, xpud_context *context, size_t size)
{
    pthread_mutex_lock(&list->lock);
    if (!list->mirror.address)
        host_memory_alloc(&list->mirror, context, size);
    char *address = list->mirror.address;
    pthread_mutex_unlock(&list->lock);
    return address;
}
