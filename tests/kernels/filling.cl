/* Each group adds 1 to flags[1], and runs until the host sets flags[0]. Enough of them fill a device. */
kernel void fill_device(global volatile uint *flags)
{
    if (get_local_id(0) == 0) {
        atomic_inc(&flags[1]);
        while (flags[0] == 0)
            ;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
}
