/* Kernels that call printf. */

/* For 0, an escape character and no newline. */
kernel void say(uint number)
{
    if (number == 0)
        printf("a%cb", 27);
    else
        printf("number %u\n", number);
}

/* Each work-item prints 16 bytes. */
kernel void roll_call(void)
{
    printf("item %010u\n", (uint)get_global_id(0));
}

/* Sets flags[1], then runs until the host sets flags[0]. For 0, it prints all that time. */
kernel void say_and_hold(global volatile uint *flags, uint number)
{
    printf("held %u\n", number);
    flags[1] = 1;
    while (flags[0] == 0) {
        if (number == 0)
            printf("on and on and on and on and on and on and on and on and on and on\n");
    }
    printf("released %u\n", number);
}

/* Each work-item prints one byte, the most wasteful use of a driver's buffer. */
kernel void one_letter(void)
{
    printf("%c", 'a' + (int)(get_global_id(0) % 16));
}
