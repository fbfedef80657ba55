#include "tests/harness/builtin.h"

#include <stdlib.h>

#include "proto/base/file.h"
#include "proto/job/type.h"

#define GUARD_BYTES 4096

static xpud_module *module;

static void load_module(void)
{
    assert_ok(xpud_module_load_builtin(the.context, &module));
}

static void unload_module(void)
{
    xpud_module_unload(module);
}

TCase *builtin_case(Suite *suite, const char *name)
{
    TCase *tcase = session_case(suite, name);
    tcase_add_checked_fixture(tcase, load_module, unload_module);
    return tcase;
}

static const xpud_kernel *find(const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

void builtin_launch(const char *kernel, const xpud_range *range, const xpud_arg *args,
                    size_t arg_count)
{
    assert_ok(xpud_launch(the.queue, find(kernel), range, args, arg_count, NULL));
}

static bool device_has_double(void)
{
    Xpud__Reply *reply = daemon_status(&shared_daemon);
    const Xpud__Device *device = reply->status->devices[xpud_context_device(the.context)->index];
    bool has_double = device->properties->n_double_fp_config > 0;
    message_free(reply);
    return has_double;
}

bool builtin_can_run(const char *kernel)
{
    if (!strstr(kernel, "_f64") || device_has_double())
        return true;
    test_skip(kernel, "the device has no double");
    return false;
}

void *builtin_upload(const void *data, size_t size)
{
    size_t whole = size + 2 * GUARD_BYTES;
    uint8_t *copy = session_alloc(&the, XPUD_MEMORY_HOST, whole);
    memset(copy, BUILTIN_UNWRITTEN, whole);
    if (data)
        memcpy(copy + GUARD_BYTES, data, size);
    uint8_t *block = session_alloc(&the, XPUD_MEMORY_DEVICE, whole);
    assert_ok(xpud_copy(the.queue, block, copy, whole, NULL));
    assert_ok(xpud_free(the.context, copy));
    return block + GUARD_BYTES;
}

void builtin_download(void *data, void *buffer, size_t size)
{
    size_t whole = size + 2 * GUARD_BYTES;
    uint8_t *block = (uint8_t *)buffer - GUARD_BYTES;
    uint8_t *copy = session_alloc(&the, XPUD_MEMORY_HOST, whole);
    assert_ok(xpud_copy(the.queue, copy, block, whole, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_ok(xpud_free(the.context, block));
    for (size_t i = 0; i < GUARD_BYTES; i++) {
        if (copy[i] != BUILTIN_UNWRITTEN || copy[GUARD_BYTES + size + i] != BUILTIN_UNWRITTEN)
            ck_abort_msg("a kernel wrote outside a buffer of %zu bytes", size);
    }
    if (data)
        memcpy(data, copy + GUARD_BYTES, size);
    assert_ok(xpud_free(the.context, copy));
}

xpud_range builtin_range(const char *kernel, int which, uint64_t items)
{
    uint32_t largest = xpud_kernel_get_info(find(kernel))->max_group_size;
    const xpud_range ranges[BUILTIN_RANGES] = {
        {1, {0}, {MAX(items, 1)}},
        {1, {0}, {1}},
        {1, {0}, {256}},
        {1, {1}, {3}},
        {1, {37}, {37 * 5}},
        {1, {64}, {round_up(items, 64) + 640}},
        {1, {largest}, {2ULL * largest}},
    };
    return ranges[which];
}

void *builtin_array(size_t count, size_t size)
{
    void *array = calloc(MAX(count, 1), size);
    if (!array)
        abort();
    return array;
}

uint64_t builtin_random(void)
{
    static unsigned short state[3] = {1, 2, 3};
    uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

double builtin_random_unit(void)
{
    return (double)(builtin_random() >> 11) * 0x1p-53;
}

long double builtin_get(xpud_type type, const void *array, size_t i)
{
    switch (type) {
    case XPUD_TYPE_I8:
        return ((const int8_t *)array)[i];
    case XPUD_TYPE_U8:
        return ((const uint8_t *)array)[i];
    case XPUD_TYPE_I16:
        return ((const int16_t *)array)[i];
    case XPUD_TYPE_U16:
        return ((const uint16_t *)array)[i];
    case XPUD_TYPE_I32:
        return ((const int32_t *)array)[i];
    case XPUD_TYPE_U32:
        return ((const uint32_t *)array)[i];
    case XPUD_TYPE_I64:
        return ((const int64_t *)array)[i];
    case XPUD_TYPE_U64:
        return ((const uint64_t *)array)[i];
    case XPUD_TYPE_F32:
        return ((const float *)array)[i];
    case XPUD_TYPE_F64:
        return ((const double *)array)[i];
    default:
        abort();
    }
}

void builtin_set(xpud_type type, void *array, size_t i, long double value)
{
    if (type == XPUD_TYPE_F32) {
        ((float *)array)[i] = (float)value;
    } else if (type == XPUD_TYPE_F64) {
        ((double *)array)[i] = (double)value;
    } else {
        __int128 whole = (__int128)value;
        memcpy((char *)array + i * builtin_size(type), &whole, builtin_size(type));
    }
}

size_t builtin_size(xpud_type type)
{
    return type_info((Xpud__Type)type)->size;
}
