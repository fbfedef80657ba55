#include <stdio.h>
#include <xpud.h>

static const char source[] = "kernel void square(global int *x) {"
                             "    x[get_global_id(0)] *= x[get_global_id(0)];"
                             "}";

int main(void)
{
    xpud_context *context = NULL;
    xpud_module *module = NULL;
    xpud_queue *queue = NULL;
    const xpud_kernel *square = NULL;
    int *x = NULL;
    xpud_event done;
    uint64_t ns = 0;

    int failed = xpud_open(NULL, &context) || xpud_queue_open(context, NULL, &queue) ||
                 xpud_module_load(context, "square.cl", source, sizeof source - 1, NULL, &module) ||
                 xpud_module_find_kernel(module, "square", &square) ||
                 xpud_alloc(context, XPUD_MEMORY_SHARED, 1000 * sizeof *x, (void **)&x);
    for (int i = 0; !failed && i < 1000; i++)
        x[i] = i;

    xpud_arg arg = xpud_arg_pointer(x);
    xpud_range range = {.dimensions = 1, .global = {1000}};
    failed = failed || xpud_launch(queue, square, &range, &arg, 1, &done) ||
             xpud_event_wait(done, XPUD_FOREVER) || xpud_event_duration(done, &ns);
    if (failed)
        fprintf(stderr, "%s\n", xpud_last_error());
    else
        printf("999 squared is %d, in %.1f us\n", x[999], (double)ns / 1e3);

    xpud_queue_close(queue);
    xpud_module_unload(module);
    xpud_context_close(context);
    return failed;
}
