/*
 * render FILE.ppm: renders a list of tiles with the kernel of render.cl, tone-maps the frame with a
 * built-in kernel, and saves it from a host task.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xpud.h>

#include "render.h"

enum {
    WIDTH = 650,
    HEIGHT = 410,
    PIXELS = WIDTH * HEIGHT,
    TILE_COUNT = ((WIDTH + TILE - 1) / TILE) * ((HEIGHT + TILE - 1) / TILE),
};

struct picture {
    const char *path;
    uint8_t *rgba;
    int error; /* the errno from saving it, or 0 */
};

static void check(xpud_status status)
{
    if (status != XPUD_OK) {
        fprintf(stderr, "render: %s\n", xpud_last_error());
        exit(EXIT_FAILURE);
    }
}

static void *allocate(xpud_context *context, xpud_memory_kind kind, size_t size)
{
    void *pointer;
    check(xpud_alloc(context, kind, size, &pointer));
    return pointer;
}

/* `xpuctl build render.cl` made the bundle, so this host needs no compiler. */
static xpud_module *load_bundle_beside_program(xpud_context *context)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
        perror("render: /proc/self/exe");
        exit(EXIT_FAILURE);
    }
    char path[PATH_MAX + sizeof ".xpb"];
    snprintf(path, sizeof path, "%s.xpb", program);
    xpud_module *module;
    check(xpud_module_load_file(context, path, NULL, &module));
    return module;
}

/* Shared memory has the same address in kernels, so its blocks can point to each other. */
static struct scene *make_scene(xpud_context *context)
{
    struct material *materials = allocate(context, XPUD_MEMORY_SHARED, 4 * sizeof *materials);
    materials[0] = (struct material){{0.5F, 0.5F, 0.5F}};
    materials[1] = (struct material){{0.9F, 0.05F, 0.05F}};
    materials[2] = (struct material){{0.05F, 0.7F, 0.1F}};
    materials[3] = (struct material){{0.05F, 0.15F, 0.9F}};

    struct sphere *spheres = allocate(context, XPUD_MEMORY_SHARED, 5 * sizeof *spheres);
    spheres[0] = (struct sphere){{0, -101, 7}, 100, &materials[0]}; /* the ground */
    spheres[1] = (struct sphere){{0, 0, 7}, 1, &materials[1]};
    spheres[2] = (struct sphere){{-2, -0.3F, 6.5F}, 0.7F, &materials[2]};
    spheres[3] = (struct sphere){{2.1F, -0.2F, 7.5F}, 0.8F, &materials[3]};
    spheres[4] = (struct sphere){{0.9F, -0.7F, 5}, 0.3F, &materials[2]};

    struct scene *scene = allocate(context, XPUD_MEMORY_SHARED, sizeof *scene);
    *scene =
        (struct scene){.spheres = spheres, .sphere_count = 5, .to_sun = {-0.6F, 0.64F, -0.48F}};
    return scene;
}

/* Any tiles in any order would do: a progressive renderer lists those that are still noisy. */
static uint32_t *list_tiles(xpud_context *context)
{
    uint32_t *tiles = allocate(context, XPUD_MEMORY_SHARED, TILE_COUNT * sizeof *tiles);
    for (uint32_t i = 0; i < TILE_COUNT; i++)
        tiles[i] = TILE_COUNT - 1 - i;
    return tiles;
}

/* The host task. It runs on the queue's thread, once the jobs before it have ended. */
static xpud_status save(void *data, xpud_status status)
{
    struct picture *picture = data;
    if (status != XPUD_OK)
        return status;
    FILE *file = fopen(picture->path, "wb");
    if (!file) {
        picture->error = errno;
        return XPUD_OK;
    }
    fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
    for (size_t i = 0; i < PIXELS; i++)
        fwrite(&picture->rgba[4 * i], 3, 1, file);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        picture->error = errno;
    return XPUD_OK; /* an error would cancel later frames too */
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: render FILE.ppm\n", stderr);
        return 2;
    }
    xpud_context *context;
    xpud_module *builtin;
    xpud_queue *queue;
    const xpud_kernel *render, *tone_map;
    check(xpud_open(NULL, &context));
    xpud_module *module = load_bundle_beside_program(context);
    check(xpud_module_find_kernel(module, "render", &render));
    check(xpud_module_load_builtin(context, &builtin));
    check(xpud_module_find_kernel(builtin, "tone_map", &tone_map));
    check(xpud_queue_open(context, NULL, &queue));

    float *frame = allocate(context, XPUD_MEMORY_DEVICE, PIXELS * sizeof(float[4]));
    uint8_t *rgba = allocate(context, XPUD_MEMORY_SHARED, PIXELS * sizeof(uint8_t[4]));
    struct picture picture = {.path = argv[1], .rgba = rgba};

    const xpud_range over_tiles = {.dimensions = 3, .global = {TILE, TILE, TILE_COUNT}};
    const xpud_arg render_args[] = {xpud_arg_pointer(frame), xpud_arg_u32(WIDTH),
                                    xpud_arg_u32(HEIGHT), xpud_arg_pointer(list_tiles(context)),
                                    xpud_arg_pointer(make_scene(context))};
    const xpud_range over_pixels = {.dimensions = 1, .global = {PIXELS}};
    const xpud_arg tone_args[] = {xpud_arg_pointer(rgba), xpud_arg_pointer(frame),
                                  xpud_arg_u64(PIXELS), xpud_arg_f32(1)};

    /* Only the last of these waits: the queue keeps them in order. */
    check(xpud_launch(queue, render, &over_tiles, render_args, 5, NULL));
    check(xpud_launch(queue, tone_map, &over_pixels, tone_args, 4, NULL));
    check(xpud_host_task(queue, save, &picture, NULL));
    check(xpud_queue_wait(queue, XPUD_FOREVER));

    if (picture.error)
        fprintf(stderr, "render: cannot write %s: %s\n", picture.path, strerror(picture.error));
    else
        printf("%s: %d x %d pixels in %d tiles, on %s\n", picture.path, WIDTH, HEIGHT, TILE_COUNT,
               xpud_context_device(context)->name);

    xpud_queue_close(queue);
    xpud_module_unload(builtin);
    xpud_module_unload(module);
    xpud_context_close(context); /* which frees its memory */
    return picture.error ? EXIT_FAILURE : EXIT_SUCCESS;
}
