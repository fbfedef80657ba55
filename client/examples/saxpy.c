/* Uploads two vectors, runs a built-in kernel on them, downloads the result and checks it. */
#include <stdio.h>
#include <stdlib.h>
#include <xpud.h>

#define COUNT 4000000
#define BYTES (COUNT * sizeof(float))

static void check(xpud_status status)
{
    if (status != XPUD_OK) {
        fprintf(stderr, "saxpy: %s\n", xpud_last_error());
        exit(EXIT_FAILURE);
    }
}

static float *allocate(xpud_context *context, xpud_memory_kind kind)
{
    void *pointer;
    check(xpud_alloc(context, kind, BYTES, &pointer));
    return pointer;
}

static void show_duration(const char *what, xpud_event event)
{
    uint64_t duration_ns;
    check(xpud_event_duration(event, &duration_ns));
    printf("  %-9s %8.3f ms\n", what, (double)duration_ns / 1e6);
}

int main(void)
{
    xpud_context *context;
    xpud_module *module;
    xpud_queue *queue;
    const xpud_kernel *axpy;
    check(xpud_open(NULL, &context));
    check(xpud_module_load_builtin(context, &module));
    check(xpud_module_find_kernel(module, "axpy_f32", &axpy));
    check(xpud_queue_open(context, NULL, &queue));

    float *host = allocate(context, XPUD_MEMORY_HOST);
    float *x = allocate(context, XPUD_MEMORY_DEVICE);
    float *y = allocate(context, XPUD_MEMORY_DEVICE);
    for (int i = 0; i < COUNT; i++)
        host[i] = (float)i;

    /* None of these waits: the queue keeps them in order. */
    const float one = 1;
    const xpud_range range = {.dimensions = 1, .global = {COUNT}};
    const xpud_arg args[] = {xpud_arg_pointer(y), xpud_arg_pointer(x), xpud_arg_f32(2),
                             xpud_arg_u64(COUNT)};
    xpud_event upload, fill, kernel, download;
    check(xpud_copy(queue, x, host, BYTES, &upload));
    check(xpud_fill(queue, y, &one, sizeof one, BYTES, &fill));
    check(xpud_launch(queue, axpy, &range, args, 4, &kernel));
    check(xpud_copy(queue, host, y, BYTES, &download));
    check(xpud_queue_wait(queue, XPUD_FOREVER));

    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += host[i] == (float)(2 * i + 1);
    printf("y = 2x + y on %s: %d of %d right\n", xpud_context_device(context)->name, right, COUNT);
    show_duration("upload", upload);
    show_duration("fill", fill);
    show_duration("kernel", kernel);
    show_duration("download", download);

    xpud_queue_close(queue);
    xpud_module_unload(module);
    xpud_context_close(context);
    return right == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
