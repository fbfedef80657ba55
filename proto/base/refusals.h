/*
 * How the drop-in drivers tell `xpuctl exec --profile` what they have refused the program. xpuctl
 * makes a file and names it in the environment, and each process appends lines to it. This is a
 * header because the OpenCL platform links nothing of proto/.
 */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define REFUSALS_VARIABLE "XPUD_REFUSALS_FILE"
#define MAX_REFUSALS 32 /* different lines, of one driver in one process */
#define REFUSAL_BYTES 400

/* Whether a line is among the first MAX_REFUSALS different ones, and has not been seen before. */
static inline bool refusal_is_new(const char *line, size_t length)
{
    static _Atomic uint64_t seen[MAX_REFUSALS];
    uint64_t hash = 1;
    for (size_t i = 0; i < length; i++)
        hash = hash * 257 + (uint8_t)line[i];
    for (size_t i = 0; i < MAX_REFUSALS; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&seen[i], &found, hash))
            return true;
        if (found == hash)
            break;
    }
    return false;
}

/* Notes the first line of `message`, if xpuctl has asked for that. False if nothing was written. */
static inline bool refusal_note(const char *message)
{
    const char *path = secure_getenv(REFUSALS_VARIABLE);
    size_t length = strcspn(message, "\n");
    length = length < REFUSAL_BYTES ? length : REFUSAL_BYTES;
    if (!path || !refusal_is_new(message, length))
        return false;
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return false;
    const struct iovec parts[] = {{(char *)message, length}, {"\n", 1}};
    bool written = writev(file, parts, 2) > 0;
    close(file);
    return written;
}
