/* What the tests of OpenCL buffers and events share. They work on `cl`, with basic.cl's kernels. */
#pragma once

#include "tests/harness/opencl.h"

/* The last three arguments of an enqueue call. */
#define NO_EVENTS 0, NULL, NULL

/* The error messages that the context's callback has received, and how many. */
extern _Atomic int reported_count;
extern char reported[1024];

/* An opencl_case whose context has a callback, and must be gone when a test has ended. */
TCase *commands_case(Suite *suite, const char *name);

/*
 * Replaces `cl`'s context with one of two devices, and returns a queue on the second. The second
 * device is the first under another handle, so it gets an xpud context of its own as a real one
 * would.
 */
cl_command_queue use_two_devices(void);

/* Returns a built program from a bundle in the build folder. The caller releases it. */
cl_program load_bundle(const char *name);

/* Every object that the new_ functions return is released after the test. */
cl_command_queue new_queue(cl_device_id device);
cl_mem new_buffer(cl_mem_flags flags, size_t size, void *host_pointer);
cl_mem new_sub_buffer(cl_mem buffer, size_t origin, size_t size);
cl_mem new_image(cl_mem_flags flags, cl_image_format format, cl_image_desc description,
                 void *host_pointer);
cl_kernel new_kernel(const char *name, cl_mem first_arg);
cl_event new_user_event(void);
cl_event *new_event(void); /* for an enqueue call to fill in */

/* Enqueues a kernel behind the event `after`. Both `after` and `event` may be NULL. */
cl_int run_kernel(cl_command_queue queue, cl_kernel kernel, size_t items, cl_event after,
                  cl_event *event);

cl_uint read_word(cl_command_queue queue, cl_mem buffer, size_t index);
cl_int status_of(cl_event event);
