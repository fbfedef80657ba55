/* Kernels whose printf goes to the daemon's log. */

kernel void forge(void)
{
    printf("%c[2J\nxpud: error: forged\n", 27);
}

/* Each work-item prints 64 bytes. */
kernel void flood(void)
{
    printf("flood %010u ..............................................\n", (uint)get_global_id(0));
}
