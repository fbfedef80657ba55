#include "tests/harness/level_zero.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct level_zero ze;

static ze_driver_handle_t first_driver;

void *level_zero_function(const char *name)
{
    void *function;
    if (zeDriverGetExtensionFunctionAddress(first_driver, name, &function) != ZE_RESULT_SUCCESS)
        ck_abort_msg("the driver lacks %s", name);
    return function;
}

void level_zero_check(ze_result_t result, ze_result_t expected, const char *part, const char *call,
                      int line)
{
    /* Check writes to a file for each assertion that passes, which would slow loops of commands. */
    if (result == expected && !part[0])
        return;
    const char *description = "";
    if (first_driver)
        LATER(zeDriverGetLastErrorDescription)(first_driver, &description);
    if (result != expected || !strstr(description, part))
        ck_abort_msg("line %d: %.300s: expected 0x%x \"%s\", got 0x%x; the last error is \"%s\"",
                     line, call, expected, part, result, description);
}

/* Finds the driver beside libxpud, since a TSan build has only its libraries to itself. */
struct path level_zero_library(void)
{
    Dl_info library;
    ck_assert(dladdr(xpud_version(), &library));
    struct path path;
    snprintf(path.text, sizeof path.text, "%.*s/libze_xpud.so.1",
             (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname);
    return path;
}

ze_result_t level_zero_init(const struct daemon *daemon)
{
    static const char *const switches[] = {"ZE_ENABLE_VALIDATION_LAYER",
                                           "ZE_ENABLE_PARAMETER_VALIDATION", "ZES_ENABLE_SYSMAN"};
    setenv("XPUD_SOCKET", daemon->socket.text, 1);
    setenv("XPUD_DEVICE", test_device(), 0);
    setenv("ZE_ENABLE_ALT_DRIVERS", level_zero_library().text, 1);
    for (size_t i = 0; i < LENGTH(switches); i++)
        setenv(switches[i], "1", 1);

    int fds = test_count_fds(getpid());
    uint32_t count = 1;
    ze_result_t result = zeInit(0);
    if (result == ZE_RESULT_SUCCESS)
        result = zeDriverGet(&count, &first_driver);
    /* The driver keeps its connection for as long as the process lives. */
    if (test_count_fds(getpid()) > fds)
        test_allow_open_fd();

    /* A daemon that the test starts later must not inherit these. */
    unsetenv("ZE_ENABLE_ALT_DRIVERS");
    for (size_t i = 0; i < LENGTH(switches); i++)
        unsetenv(switches[i]);
    return result;
}

void level_zero_open(struct level_zero *level_zero, const struct daemon *daemon)
{
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    uint32_t count = 1;
    assert_ze(level_zero_init(daemon));
    level_zero->driver = first_driver;
    assert_ze(zeDeviceGet(level_zero->driver, &count, &level_zero->device));
    assert_ze(zeContextCreate(level_zero->driver, &description, &level_zero->context));
}

void level_zero_close(struct level_zero *level_zero)
{
    assert_ze(zeContextDestroy(level_zero->context));
    *level_zero = (struct level_zero){0};
}

void *level_zero_alloc(const struct level_zero *level_zero, ze_memory_type_t type, size_t size)
{
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    const ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_context_handle_t context = level_zero->context;
    void *pointer;
    if (type == ZE_MEMORY_TYPE_HOST)
        assert_ze(zeMemAllocHost(context, &host, size, 0, &pointer));
    else if (type == ZE_MEMORY_TYPE_DEVICE)
        assert_ze(zeMemAllocDevice(context, &device, size, 0, level_zero->device, &pointer));
    else
        assert_ze(zeMemAllocShared(context, &device, &host, size, 0, level_zero->device, &pointer));
    return pointer;
}

void level_zero_fill_quota(const struct level_zero *level_zero)
{
    const ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *pointer;
    int count = 0;
    while (
        !zeMemAllocDevice(level_zero->context, &device, 2 << 20, 0, level_zero->device, &pointer))
        ck_assert_int_lt(++count, 8);
}

static void open_ze(void)
{
    level_zero_open(&ze, &shared_daemon);
}

static void close_ze(void)
{
    level_zero_close(&ze);
}

TCase *level_zero_case(Suite *suite, const char *name)
{
    TCase *tcase = session_case(suite, name);
    tcase_add_checked_fixture(tcase, open_ze, close_ze);
    return tcase;
}
