/* The CPU driver behind the real loader. Each test is a process, and starts the driver itself. */
#pragma once

#include <level_zero/ze_api.h>
#include <stdlib.h>

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define assert_result(call, expected)                                                            \
    do {                                                                                         \
        ze_result_t result_ = (call);                                                            \
        ck_assert_msg(result_ == ZE_RESULT_##expected, "%s gave %#x", #call, (unsigned)result_); \
    } while (0)
#define assert_ok(call) assert_result(call, SUCCESS)

/* rig_close destroys all of these, and whatever the functions below returned. */
extern struct rig {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_command_list_handle_t list;
    ze_module_handle_t module;
} rig;

/* tests/kernels/basic.cl and a few more kernels, as the fixture rig_compile leaves them. */
extern struct blob rig_spirv;
extern struct blob rig_native;

void rig_compile(void);
void rig_discard(void);

/* Points the loader at our driver. */
void rig_select_driver(void);

/* Also loads the native binary, if there is one. */
void rig_open(void);
void rig_close(void);

/* The driver starts a thread for each core, and this machine may have fewer. */
void rig_open_with_threads(const char *count);

struct blob rig_spirv_of(const char *source);

/* Compiles OpenCL C 2.0 with xpud-compile. `option` may be NULL. A kernel's failure fails it all.
 */
bool rig_native_of(const char *source, const char *option, struct blob *native,
                   struct failure *failure);

/* `log` is what the build log held. */
ze_result_t rig_create_module(ze_module_format_t format, struct blob input, const char *flags,
                              ze_module_handle_t *module, struct path *log);

ze_command_list_handle_t rig_list(void);
ze_command_list_handle_t rig_list_with(ze_command_queue_priority_t priority);
ze_command_list_handle_t rig_regular_list(void);
ze_event_handle_t rig_event(void);
ze_kernel_handle_t rig_kernel(const char *name);
void *rig_memory(size_t size);

void rig_set_pointer(ze_kernel_handle_t kernel, uint32_t index, const void *pointer);

/* In one dimension. Returns the event that it signals; `wait` may be NULL. */
ze_event_handle_t rig_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                             uint32_t groups, ze_event_handle_t wait);

void rig_wait(ze_event_handle_t event);

/* Waits for all that was appended. */
void rig_finish(ze_command_list_handle_t list);

/* A kernel that runs until the test lets it go. */
struct rig_held_kernel {
    volatile uint32_t *flags;
    ze_event_handle_t done;
};

/* Returns once it is running. */
struct rig_held_kernel rig_hold(ze_command_list_handle_t list, uint32_t groups);
void rig_release(struct rig_held_kernel hold);

/* Sends standard error to a file until rig_end_capture, which returns its start. */
void rig_begin_capture(void);
struct path rig_end_capture(void);
