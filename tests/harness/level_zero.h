/*
 * A Level Zero program on the test's device. It goes through the real loader and its validation
 * layer, with xpud as the only driver.
 */
#pragma once

#include "client/level_zero/base/api.h"
#include "tests/harness/session.h"

#define assert_ze(call) assert_ze_error(call, ZE_RESULT_SUCCESS, "")
/* `part` must be in the driver's description of the error. */
#define assert_ze_error(call, expected, part) \
    level_zero_check(call, expected, part, #call, __LINE__)
void level_zero_check(ze_result_t result, ze_result_t expected, const char *part, const char *call,
                      int line);

/* An entry point that the oldest loader lacks, as in LATER(zeCommandListHostSynchronize)(...). */
#define LATER(name) ((__typeof__(&(name)))level_zero_function(#name))
void *level_zero_function(const char *name);

struct level_zero {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
};

/* The driver's library in this build, wherever that has been unpacked. */
struct path level_zero_library(void);

/*
 * Points this process at the driver and the daemon, and returns what zeInit does. The loader and
 * the driver choose once, so a process can use only one daemon's socket.
 */
ze_result_t level_zero_init(const struct daemon *daemon);

/* Calls level_zero_init, and creates a context on the first device. */
void level_zero_open(struct level_zero *level_zero, const struct daemon *daemon);
void level_zero_close(struct level_zero *level_zero);

/* Allocates memory that is freed with the context. */
void *level_zero_alloc(const struct level_zero *level_zero, ze_memory_type_t type, size_t size);

/* Allocates device memory until a quota of at most 16 MiB refuses more. */
void level_zero_fill_quota(const struct level_zero *level_zero);

/* A session_case whose tests also get a new context. */
extern struct level_zero ze;
TCase *level_zero_case(Suite *suite, const char *name);
