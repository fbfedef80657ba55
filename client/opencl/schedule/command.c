#include "client/opencl/schedule/command.h"

#include <stdalign.h>
#include <stdlib.h>

#include "proto/base/util.h"

void *command_new(size_t size, cl_command_type type, size_t max_uses)
{
    size = round_up(size, alignof(struct buffer_use));
    struct opencl_command *command = calloc(1, size + max_uses * sizeof(struct buffer_use));
    if (command) {
        command->type = type;
        command->uses = (struct buffer_use *)((char *)command + size);
    }
    return command;
}

void command_free(struct opencl_command *command)
{
    if (command->release)
        command->release(command);
    for (size_t i = 0; i < command->use_count; i++)
        object_unref(command->uses[i].buffer);
    for (cl_uint i = 0; i < command->wait_count; i++)
        object_unref(command->waits[i]);
    free(command->waits);
    free(command);
}
