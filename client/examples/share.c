/*
 * Two processes, and one copy of some weights in device memory.
 *
 *   share               publishes them, and starts a second process that uses them
 *   share publish NAME  leaves them there, until `xpuctl buffers remove NAME`
 *   share use NAME      computes with them, and checks the result
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xpud.h>

#define COUNT 1000000
#define BYTES (COUNT * sizeof(float))

static void check(xpud_status status)
{
    if (status != XPUD_OK) {
        fprintf(stderr, "share: %s\n", xpud_last_error());
        exit(EXIT_FAILURE);
    }
}

static float weight(size_t index)
{
    return (float)index / 4;
}

static void publish(xpud_context *context, const char *name, xpud_buffer_lifetime lifetime)
{
    const xpud_alloc_options options = {.struct_size = sizeof options, .publishable = true};
    void *weights;
    float *staging;
    check(xpud_alloc_with(context, XPUD_MEMORY_DEVICE, BYTES, &options, &weights));
    check(xpud_alloc(context, XPUD_MEMORY_HOST, BYTES, (void **)&staging));
    for (size_t i = 0; i < COUNT; i++)
        staging[i] = weight(i);

    /* Others can open it as soon as it has a name, so the upload must have ended by then. */
    xpud_queue *queue;
    check(xpud_queue_open(context, NULL, &queue));
    check(xpud_copy(queue, weights, staging, BYTES, NULL));
    check(xpud_queue_wait(queue, XPUD_FOREVER));
    check(xpud_buffer_publish(context, weights, name, lifetime));
    printf("process %d published %d weights at %p\n", getpid(), COUNT, weights);

    check(xpud_free(context, staging));
    xpud_queue_close(queue);
}

static bool use(xpud_context *context, const char *name)
{
    void *weights;
    size_t size;
    check(xpud_buffer_open(context, name, &weights, &size));
    size_t count = size / sizeof(float);
    printf("process %d opened %zu weights at %p\n", getpid(), count, weights);

    xpud_module *module;
    xpud_queue *queue;
    const xpud_kernel *axpy;
    float *y;
    check(xpud_module_load_builtin(context, &module));
    check(xpud_module_find_kernel(module, "axpy_f32", &axpy));
    check(xpud_queue_open(context, NULL, &queue));
    check(xpud_alloc(context, XPUD_MEMORY_SHARED, size, (void **)&y));
    for (size_t i = 0; i < count; i++)
        y[i] = 1;

    const xpud_range range = {.dimensions = 1, .global = {count}};
    const xpud_arg args[] = {xpud_arg_pointer(y), xpud_arg_pointer(weights), xpud_arg_f32(2),
                             xpud_arg_u64(count)};
    check(xpud_launch(queue, axpy, &range, args, 4, NULL));
    check(xpud_queue_wait(queue, XPUD_FOREVER));

    size_t right = 0;
    for (size_t i = 0; i < count; i++)
        right += y[i] == 2 * weight(i) + 1;
    printf("process %d computed 2w + 1: %zu of %zu right\n", getpid(), right, count);

    check(xpud_free(context, y));
    check(xpud_free(context, weights)); /* only this process's hold on them */
    xpud_queue_close(queue);
    xpud_module_unload(module);
    return right == count;
}

static bool publish_for_child(xpud_context *context)
{
    char name[32];
    snprintf(name, sizeof name, "weights-%d", getpid());
    publish(context, name, XPUD_BUFFER_WITH_MAKER);
    fflush(stdout);

    pid_t child = fork();
    if (child == 0) {
        execl("/proc/self/exe", "share", "use", name, (char *)NULL);
        perror("share: cannot start a second process");
        _exit(EXIT_FAILURE);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("share: cannot run a second process");
        return false;
    }
    return status == 0;
}

int main(int argc, char **argv)
{
    bool publishing = argc == 3 && strcmp(argv[1], "publish") == 0;
    bool using = argc == 3 && strcmp(argv[1], "use") == 0;
    if (argc != 1 && !publishing && !using) {
        fputs("usage: share [publish NAME | use NAME]\n", stderr);
        return 2;
    }
    xpud_context *context;
    check(xpud_open(NULL, &context));
    bool ok = true;
    if (publishing)
        publish(context, argv[2], XPUD_BUFFER_UNTIL_REMOVED);
    else if (using)
        ok = use(context, argv[2]);
    else
        ok = publish_for_child(context);
    xpud_context_close(context);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
