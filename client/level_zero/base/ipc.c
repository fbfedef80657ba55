#include "client/level_zero/base/ipc.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "proto/base/util.h"

struct ipc_handle {
    /*
     * Intel's handles start with a descriptor, so programs send that one over a socket and write
     * the receiver's in its place. Ours must be open, and is never looked at.
     */
    int64_t fd;
    uint32_t kind;
    uint32_t flags;
    char name[IPC_NAME_BYTES];
};

static_assert(sizeof(struct ipc_handle) == ZE_MAX_IPC_HANDLE_SIZE, "a handle has a fixed size");

void ipc_make_name(char name[IPC_NAME_BYTES])
{
    /* Process ids repeat between containers. The time stands in if there are no random bytes. */
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = unix_ns();
    memset(name, 0, IPC_NAME_BYTES);
    snprintf(name, IPC_NAME_BYTES, "level-zero-%d-%016" PRIx64, (int)getpid(), random);
}

/* Returns a descriptor that stays open as long as the process lives, or -1. */
static int get_placeholder_fd(void)
{
    static atomic_int placeholder = -1;
    if (placeholder < 0) {
        int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        int none = -1;
        if (!atomic_compare_exchange_strong(&placeholder, &none, fd))
            close_fd(&fd);
    }
    return placeholder;
}

ze_result_t ipc_write_handle(char handle[ZE_MAX_IPC_HANDLE_SIZE], enum ipc_kind kind,
                             const char name[IPC_NAME_BYTES], uint32_t flags)
{
    struct ipc_handle fields = {.fd = get_placeholder_fd(), .kind = kind, .flags = flags};
    if (fields.fd < 0)
        return result_fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "cannot open a descriptor: %m");
    memcpy(fields.name, name, sizeof fields.name);
    memcpy(handle, &fields, sizeof fields);
    return ZE_RESULT_SUCCESS;
}

ze_result_t ipc_read_handle(const char handle[ZE_MAX_IPC_HANDLE_SIZE], enum ipc_kind kind,
                            char name[IPC_NAME_BYTES], uint32_t *flags)
{
    struct ipc_handle fields;
    memcpy(&fields, handle, sizeof fields);
    if (fields.kind != kind || !memchr(fields.name, 0, sizeof fields.name))
        return result_fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "this is not xpud's IPC handle of %s",
                           kind == IPC_MEMORY ? "memory" : "an event pool");
    memcpy(name, fields.name, sizeof fields.name);
    *flags = fields.flags;
    return ZE_RESULT_SUCCESS;
}
