/*
 * A command's dependencies: the events of its wait list. A device can wait by itself for a job that
 * has been submitted to it. For any other dependency (a user event, a held command, or another
 * device's job) the command is held back. The schedule's lock is held in all of these functions.
 */
#pragma once

#include "client/opencl/schedule/queue.h"

/* Whether `event` is that of a command on another device than the queue's. */
bool dependency_is_on_other_device(cl_event event, cl_command_queue queue);

bool dependencies_have_failed(const struct opencl_command *command);

/*
 * Whether the command need not be held back: the device can do all the waiting that is left, or the
 * command can only fail.
 */
bool dependencies_allow_submit(const struct opencl_command *command, cl_command_queue queue);

/* Returns the event of the queue's first held command if that is ready to submit, or NULL. */
cl_event dependencies_first_ready(cl_command_queue queue);
