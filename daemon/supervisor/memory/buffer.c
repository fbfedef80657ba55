#include "daemon/supervisor/memory/buffer.h"

#include <stdlib.h>
#include <string.h>

struct named_buffer *buffer_find(struct tenant *tenant, const char *name, struct failure *failure)
{
    list_for_each (buffer, &tenant->buffers, struct named_buffer, link) {
        if (strcmp(buffer->name, name) == 0)
            return buffer;
    }
    fail(failure, NOT_FOUND, "tenant %s has no buffer named '%.300s'", tenant->name, name);
    return NULL;
}

bool buffer_publish(struct slab *slab, const Xpud__PublishBuffer *publish,
                    const struct context *maker, struct failure *failure)
{
    const char *name = publish->name;
    struct tenant *tenant = slab->worker->tenant;
    if (!tenant_check_shared_name("a buffer", name, failure))
        return false;
    if (publish->offset >= slab->spec.size || publish->size > slab->spec.size - publish->offset)
        return fail(failure, BAD_POINTER, "the buffer is larger than its slab");
    if (buffer_find(tenant, name, failure))
        return fail(failure, EXISTS, "tenant %s already has a buffer named '%s'", tenant->name,
                    name);
    if (list_length(&tenant->buffers) >= LIMIT_TENANT_BUFFERS)
        return fail(failure, LIMIT, "a tenant has at most %d named buffers", LIMIT_TENANT_BUFFERS);

    struct named_buffer *buffer = malloc(sizeof *buffer + strlen(name) + 1);
    if (!buffer)
        return fail_no_memory(failure);
    *buffer = (struct named_buffer){.slab = slab,
                                    .offset = publish->offset,
                                    .size = publish->size,
                                    .maker = maker,
                                    .published_ns = (int64_t)unix_ns()};
    memcpy(buffer->name, name, strlen(name) + 1);
    list_append(&tenant->buffers, &buffer->link);
    slab->holders++;
    slab->names++;
    return true;
}

void buffer_remove(struct named_buffer *buffer)
{
    list_remove(&buffer->link);
    buffer->slab->names--;
    slab_drop(buffer->slab);
    free(buffer);
}

void buffer_remove_made_by(const struct context *maker, struct slab *slab, const uint64_t *offset)
{
    slab = slab_origin(slab);
    if (slab->names == 0)
        return;
    list_for_each (buffer, &slab->worker->tenant->buffers, struct named_buffer, link) {
        if (buffer->maker == maker && buffer->slab == slab &&
            (!offset || buffer->offset == *offset))
            buffer_remove(buffer);
    }
}

void buffer_remove_all(struct tenant_table *tenants)
{
    list_for_each (tenant, &tenants->all, struct tenant, link) {
        list_for_each (buffer, &tenant->buffers, struct named_buffer, link)
            buffer_remove(buffer);
    }
}
