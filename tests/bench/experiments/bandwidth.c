/*
 * The built-in axpy and sum on large arrays, with the ranges that their manual gives, against a
 * direct copy within the device. Each figure counts the bytes read and the bytes written.
 *
 * An array repeats one tile of small whole numbers, so the results are known exactly.
 */
#include <math.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define TILE_FLOATS (1U << 18)
#define TILE_BYTES (TILE_FLOATS * sizeof(float))

#define FACTOR 2
#define GROUP_ITEMS 256
#define PARTS 1024
#define SUM_TOLERANCE 1e-4

enum {
    XPUD,
    DIRECT,
};

enum {
    AXPY,
    SUM,
    COPY = 0,
};

struct arrays {
    struct bench_session *session;
    size_t count;
    uint32_t passes;
    uint32_t seed;
    float *x;
    float *y;
    float *partial;
    float *tile; /* pinned */
};

static float element(uint32_t seed, size_t index)
{
    return (float)(1 + ((seed + (uint32_t)index) * 2654435761U >> 28));
}

static float first_x(const struct arrays *arrays, size_t index)
{
    return element(arrays->seed, index);
}

static float first_y(const struct arrays *arrays, size_t index)
{
    return element(arrays->seed + 1, index);
}

static bool fill(const struct arrays *arrays, float *array, uint32_t seed, struct failure *failure)
{
    for (size_t i = 0; i < TILE_FLOATS; i++)
        arrays->tile[i] = element(seed, i);
    bool filled = session_copy(arrays->session, array, arrays->tile, TILE_BYTES, failure);
    for (size_t done = TILE_FLOATS; filled && done < arrays->count; done *= 2) {
        size_t size = MIN(done, arrays->count - done) * sizeof(float);
        filled = session_copy(arrays->session, array + done, array, size, failure);
    }
    return filled;
}

static bool arrays_init(struct arrays *arrays, struct contender_state *state,
                        struct failure *failure)
{
    size_t size = state->bench->sizes[SIZE_ARRAY_BYTES];
    uint32_t passes = state->bench->sizes[SIZE_ARRAY_PASSES];
    struct bench_session *session =
        contender_session(state, (struct session_options){.max_pending = passes}, failure);
    if (!session || !session_block(session, 0, MEMORY_DEVICE, size, failure) ||
        !session_block(session, 1, MEMORY_DEVICE, size, failure) ||
        !session_block(session, 2, MEMORY_DEVICE, PARTS * sizeof(float), failure) ||
        !session_block(session, 3, MEMORY_PINNED, TILE_BYTES, failure))
        return false;
    *arrays = (struct arrays){
        .session = session,
        .count = size / sizeof(float),
        .passes = passes,
        .seed = (uint32_t)monotonic_ns(),
        .x = session->blocks[0].pointer,
        .y = session->blocks[1].pointer,
        .partial = session->blocks[2].pointer,
        .tile = session->blocks[3].pointer,
    };
    return fill(arrays, arrays->x, arrays->seed, failure) &&
           fill(arrays, arrays->y, arrays->seed + 1, failure);
}

/* In its first, middle and last tile, y must be so many of x and so many of what it was. */
static bool check_y(const struct arrays *arrays, float xs, float ys, struct failure *failure)
{
    size_t tiles = arrays->count / TILE_FLOATS;
    const size_t chosen[] = {0, tiles / 2, tiles - 1};
    for (size_t i = 0; i < LENGTH(chosen); i++) {
        size_t start = chosen[i] * TILE_FLOATS;
        if (!session_copy(arrays->session, arrays->tile, arrays->y + start, TILE_BYTES, failure))
            return false;
        for (size_t j = 0; j < TILE_FLOATS; j++) {
            if (arrays->tile[j] != xs * first_x(arrays, j) + ys * first_y(arrays, j))
                return fail(failure, SYSTEM, "element %zu is wrong", start + j);
        }
    }
    return true;
}

/* Over the passes, each of which reads or writes a whole array so many times. */
static double bandwidth_since(const struct arrays *arrays, int sweeps, uint64_t begun_ns)
{
    return rate_since((double)(arrays->count * sizeof(float)) * sweeps * arrays->passes, begun_ns);
}

static bool time_copy(const struct arrays *arrays, struct turn *turn, struct failure *failure)
{
    struct bench_session *session = arrays->session;
    uint64_t begun_ns = monotonic_ns();
    for (uint32_t i = 0; i < arrays->passes; i++) {
        if (!session->side->copy(session, arrays->y, arrays->x, arrays->count * sizeof(float),
                                 failure))
            return false;
    }
    if (!session_wait(session, failure))
        return false;
    turn->figures[COPY] = bandwidth_since(arrays, 2, begun_ns);
    return check_y(arrays, 1, 0, failure);
}

static bool time_axpy(const struct arrays *arrays, const xpud_module *module, struct turn *turn,
                      struct failure *failure)
{
    const xpud_range range = {
        .dimensions = 1, .local = {GROUP_ITEMS}, .global = {arrays->count / 4}};
    const xpud_arg args[] = {xpud_arg_pointer(arrays->y), xpud_arg_pointer(arrays->x),
                             xpud_arg_f32(FACTOR), xpud_arg_u64(arrays->count)};
    xpud_queue *queue = session_xpud_queue(arrays->session);
    const xpud_kernel *kernel;
    xpud_status status = xpud_module_find_kernel(module, "axpy_f32", &kernel);
    uint64_t begun_ns = monotonic_ns();
    for (uint32_t i = 0; status == XPUD_OK && i < arrays->passes; i++)
        status = xpud_launch(queue, kernel, &range, args, LENGTH(args), NULL);
    if (!xpud_check(status, failure) || !session_wait(arrays->session, failure))
        return false;
    turn->figures[AXPY] = bandwidth_since(arrays, 3, begun_ns);
    return check_y(arrays, (float)(FACTOR * arrays->passes), 1, failure);
}

static xpud_status launch_sum(xpud_queue *queue, const xpud_kernel *kernel, float *out,
                              const float *in, uint64_t count, uint64_t parts)
{
    uint32_t group = xpud_context_device(xpud_queue_context(queue))->is_gpu ? GROUP_ITEMS : 1;
    const xpud_range range = {.dimensions = 1, .local = {group}, .global = {group * parts}};
    const xpud_arg args[] = {xpud_arg_pointer(out), xpud_arg_pointer(in), xpud_arg_u64(count),
                             xpud_arg_u64(parts)};
    return xpud_launch(queue, kernel, &range, args, LENGTH(args), NULL);
}

/* It sums what axpy left, and so checks all of that too. */
static bool time_sum(const struct arrays *arrays, const xpud_module *module, struct turn *turn,
                     struct failure *failure)
{
    xpud_queue *queue = session_xpud_queue(arrays->session);
    float *total = arrays->tile;
    *total = NAN;
    const xpud_kernel *kernel;
    xpud_status status = xpud_module_find_kernel(module, "sum_f32", &kernel);
    uint64_t begun_ns = monotonic_ns();
    for (uint32_t i = 0; status == XPUD_OK && i < arrays->passes; i++) {
        status = launch_sum(queue, kernel, arrays->partial, arrays->y, arrays->count, PARTS);
        if (status == XPUD_OK)
            status = launch_sum(queue, kernel, total, arrays->partial, PARTS, 1);
    }
    if (!xpud_check(status, failure) || !session_wait(arrays->session, failure))
        return false;
    turn->figures[SUM] = bandwidth_since(arrays, 1, begun_ns);
    double expected = 0;
    for (size_t i = 0; i < TILE_FLOATS; i++)
        expected += (double)first_x(arrays, i) * FACTOR * arrays->passes + first_y(arrays, i);
    expected *= (double)arrays->count / TILE_FLOATS;
    return fabs(*total - expected) <= SUM_TOLERANCE * expected ||
           fail(failure, SYSTEM, "the sum is %g, not %g", *total, expected);
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    struct arrays arrays;
    if (!arrays_init(&arrays, state, failure))
        return false;
    if (state->contender->route == ROUTE_DIRECT)
        return time_copy(&arrays, turn, failure);
    xpud_context *context = xpud_queue_context(session_xpud_queue(arrays.session));
    xpud_module *module;
    bool right = xpud_check(xpud_module_load_builtin(context, &module), failure) &&
                 time_axpy(&arrays, module, turn, failure) &&
                 time_sum(&arrays, module, turn, failure);
    xpud_module_unload(module);
    return right;
}

const struct experiment experiment_bandwidth = {
    .name = "bandwidth",
    .measure = measure,
    .turn_limit_s = 20,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct_copy", .route = ROUTE_DIRECT, .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "axpy",
             .description = "bytes read and written by the built-in axpy_f32 on arrays of "
                            "{array_bytes}; against those of a direct copy within the device",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD, AXPY},
             .baseline = {DIRECT, COPY},
             .on_gpu = {RATIO_AT_LEAST, 0.85}},
            {.name = "sum",
             .description = "the same for sum_f32, launched twice to reach one number",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD, SUM},
             .baseline = {DIRECT, COPY},
             .on_gpu = {RATIO_AT_LEAST, 0.85}},
        },
};
