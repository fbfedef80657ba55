/* A work-group's copies between global and local memory. Each item copies its share at once. */
#include "library.h"

#define COPY(type, to_space, to_stride, from_space, from_stride)                                  \
    BUILTIN event_t async_work_group_strided_copy(to_space type *to, const from_space type *from, \
                                                  size_t count, size_t stride, event_t event)     \
    {                                                                                             \
        for (size_t i = get_local_linear_id(); i < count; i += items_in_group())                  \
            to[i * to_stride] = from[i * from_stride];                                            \
        return event;                                                                             \
    }                                                                                             \
    BUILTIN event_t async_work_group_copy(to_space type *to, const from_space type *from,         \
                                          size_t count, event_t event)                            \
    {                                                                                             \
        return async_work_group_strided_copy(to, from, count, 1, event);                          \
    }

#define COPIES(n, type)                                          \
    COPY(type##n, local, 1, global, stride)                      \
    COPY(type##n, global, stride, local, 1)                      \
    BUILTIN void prefetch(const global type##n *p, size_t count) \
    {                                                            \
    }

EACH_TYPE(IN_EACH_WIDTH, COPIES)

BUILTIN void wait_group_events(int count, private event_t *events)
{
    __xpud_barrier();
}

BUILTIN void wait_group_events(int count, generic event_t *events)
{
    __xpud_barrier();
}
