/*
 * Copies to and from a program-scope variable, with which DPC++ implements device_global. Khronos's
 * headers do not declare these two.
 */
#pragma once

#include "client/opencl/platform/object.h"

cl_int clEnqueueReadGlobalVariableINTEL(cl_command_queue command_queue, cl_program program,
                                        const char *name, cl_bool blocking_read, size_t size,
                                        size_t offset, void *ptr, cl_uint num_events_in_wait_list,
                                        const cl_event *event_wait_list, cl_event *event);
cl_int clEnqueueWriteGlobalVariableINTEL(cl_command_queue command_queue, cl_program program,
                                         const char *name, cl_bool blocking_write, size_t size,
                                         size_t offset, const void *ptr,
                                         cl_uint num_events_in_wait_list,
                                         const cl_event *event_wait_list, cl_event *event);
