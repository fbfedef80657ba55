/* Where a work-item is in its sub-group, its work-group and the launch. */
#include "library.h"

#define FROM_PRIMITIVE(name, primitive, otherwise) \
    BUILTIN size_t name(uint dimension)            \
    {                                              \
        return dimension == 0   ? primitive(0)     \
               : dimension == 1 ? primitive(1)     \
               : dimension == 2 ? primitive(2)     \
                                : otherwise;       \
    }

FROM_PRIMITIVE(get_local_id, __xpud_local_id, 0)
FROM_PRIMITIVE(get_local_size, __xpud_local_size, 1)
FROM_PRIMITIVE(get_enqueued_local_size, __xpud_local_size, 1)
FROM_PRIMITIVE(get_group_id, __xpud_group_id, 0)
FROM_PRIMITIVE(get_num_groups, __xpud_group_count, 1)
FROM_PRIMITIVE(get_global_offset, __xpud_global_offset, 0)

BUILTIN uint get_work_dim(void)
{
    return __xpud_work_dimensions();
}

/* The first two terms are the same for a whole work-group, so a loop over it adds them once. */
#define GLOBAL_ID(dimension)                                     \
    (__xpud_group_id(dimension) * __xpud_local_size(dimension) + \
     __xpud_global_offset(dimension) + __xpud_local_id(dimension))
#define GLOBAL_SIZE(dimension) (__xpud_group_count(dimension) * __xpud_local_size(dimension))
#define INDEX_IN_LAUNCH(dimension) \
    (__xpud_group_id(dimension) * __xpud_local_size(dimension) + __xpud_local_id(dimension))

FROM_PRIMITIVE(get_global_id, GLOBAL_ID, 0)
FROM_PRIMITIVE(get_global_size, GLOBAL_SIZE, 1)

BUILTIN size_t get_local_linear_id(void)
{
    return (__xpud_local_id(2) * __xpud_local_size(1) + __xpud_local_id(1)) * __xpud_local_size(0) +
           __xpud_local_id(0);
}

BUILTIN size_t get_global_linear_id(void)
{
    return (INDEX_IN_LAUNCH(2) * GLOBAL_SIZE(1) + INDEX_IN_LAUNCH(1)) * GLOBAL_SIZE(0) +
           INDEX_IN_LAUNCH(0);
}

BUILTIN uint get_max_sub_group_size(void)
{
    return __xpud_sub_group_size();
}

BUILTIN uint get_sub_group_id(void)
{
    return (uint)get_local_linear_id() / __xpud_sub_group_size();
}

BUILTIN uint get_sub_group_local_id(void)
{
    return (uint)get_local_linear_id() % __xpud_sub_group_size();
}

BUILTIN uint get_sub_group_size(void)
{
    uint left = items_in_group() - get_sub_group_id() * __xpud_sub_group_size();
    return min(left, __xpud_sub_group_size());
}

BUILTIN uint get_num_sub_groups(void)
{
    return (items_in_group() + __xpud_sub_group_size() - 1) / __xpud_sub_group_size();
}

BUILTIN uint get_enqueued_num_sub_groups(void)
{
    return get_num_sub_groups();
}
