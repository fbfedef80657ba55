#include "client/opencl/platform/object.h"

void object_init(struct object *object, enum object_kind kind, void (*destroy)(struct object *))
{
    *object = (struct object){
        .dispatch = &dispatch_table, .kind = kind, .user_refs = 1, .refs = 1, .destroy = destroy};
}

bool object_is(const void *handle, enum object_kind kind)
{
    const struct object *object = handle;
    return object && object->dispatch == &dispatch_table && object->kind == kind;
}

void *object_ref(void *handle)
{
    struct object *object = handle;
    if (object)
        object->refs++;
    return handle;
}

void object_unref(void *handle)
{
    struct object *object = handle;
    if (object && --object->refs == 0) {
        object->kind = 0;
        object->destroy(object);
    }
}

bool object_unref_without_callbacks(void *handle)
{
    struct object *object = handle;
    if (!object)
        return true;
    unsigned refs = object->refs;
    while (refs > 1 && !atomic_compare_exchange_weak(&object->refs, &refs, refs - 1))
        ;
    if (refs > 1)
        return true;
    if (object->has_destructors && object->has_destructors(object))
        return false;
    object_unref(object);
    return true;
}

cl_int object_error_for_invalid(enum object_kind kind)
{
    switch (kind) {
    case OBJECT_PLATFORM:
        return CL_INVALID_PLATFORM;
    case OBJECT_DEVICE:
        return CL_INVALID_DEVICE;
    case OBJECT_CONTEXT:
        return CL_INVALID_CONTEXT;
    case OBJECT_QUEUE:
        return CL_INVALID_COMMAND_QUEUE;
    case OBJECT_BUFFER:
        return CL_INVALID_MEM_OBJECT;
    case OBJECT_SAMPLER:
        return CL_INVALID_SAMPLER;
    case OBJECT_PROGRAM:
        return CL_INVALID_PROGRAM;
    case OBJECT_KERNEL:
        return CL_INVALID_KERNEL;
    default:
        return CL_INVALID_EVENT;
    }
}

cl_int object_retain(void *handle, enum object_kind kind)
{
    if (!object_is(handle, kind))
        return object_error_for_invalid(kind);
    struct object *object = object_ref(handle);
    object->user_refs++;
    return CL_SUCCESS;
}

cl_int object_release(void *handle, enum object_kind kind)
{
    struct object *object = handle;
    if (!object_is(handle, kind) || object->user_refs == 0)
        return object_error_for_invalid(kind);
    object->user_refs--;
    object_unref(object);
    return CL_SUCCESS;
}

void *object_or_error(void *handle, cl_int error, cl_int *errcode_ret)
{
    if (errcode_ret)
        *errcode_ret = error;
    return error == CL_SUCCESS ? handle : NULL;
}
