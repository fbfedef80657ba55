/* A range of any shape, seen as a line of groups that are each a line of work-items. */
#pragma once

static ulong divide_up(ulong count, ulong unit)
{
    return count / unit + (count % unit != 0);
}

static uint flat_local_id(void)
{
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}

static uint flat_local_size(void)
{
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

static ulong flat_group_id(void)
{
    return (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
           get_group_id(0);
}

static ulong flat_group_count(void)
{
    return get_num_groups(0) * get_num_groups(1) * get_num_groups(2);
}
