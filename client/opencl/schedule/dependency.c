#include "client/opencl/schedule/dependency.h"

bool dependency_is_on_other_device(cl_event event, cl_command_queue queue)
{
    return event->queue && event->queue->device_index != queue->device_index;
}

bool dependencies_have_failed(const struct opencl_command *command)
{
    for (cl_uint i = 0; i < command->wait_count; i++) {
        if (command->waits[i]->error)
            return true;
    }
    return false;
}

bool dependencies_allow_submit(const struct opencl_command *command, cl_command_queue queue)
{
    for (cl_uint i = 0; i < command->wait_count && !queue->inherited; i++) {
        cl_event other = command->waits[i];
        if (other->status != CL_COMPLETE && (!other->queue || other->status == CL_QUEUED ||
                                             dependency_is_on_other_device(other, queue)))
            return dependencies_have_failed(command);
    }
    return true;
}

cl_event dependencies_first_ready(cl_command_queue queue)
{
    cl_event first = event_first_of(&queue->held);
    return first && dependencies_allow_submit(first->command, queue) ? first : NULL;
}
