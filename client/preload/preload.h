/*
 * libxpud-preload.so, which `xpuctl exec` puts before the C library. Migrating memory is protected
 * while it is on the device, and this library hides that from the program:
 *
 *  - It passes page faults to the runtime, and only the others to the program's SIGSEGV handler.
 *  - It keeps SIGSEGV unblocked, since Linux kills a thread that faults with it blocked.
 *  - It gives I/O calls buffers that are not protected, since a system call fails and does not
 *    fault.
 *
 * This header is what the runtime sees of it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the runtime remembers of a thread's last fault. It starts as zeros. */
struct preload_last_fault {
    uint64_t generation;
    size_t chunk;
    unsigned repeats;
};

/* Each of these may be called in a signal handler. */
struct preload_hooks {
    bool (*is_migrating)(const void *pointer);
    /* Returns an address at which the buffer's present bytes stay readable. */
    const void *(*prepare_output)(const void *buffer, size_t size);
    /* Returns true if the access is to be tried again, and false if it is a real crash. */
    bool (*serve_fault)(const void *address, struct preload_last_fault *last);
};

/*
 * Starts calling `hooks`, which must last for ever, and makes sure that the library's handler is
 * installed. False if another runtime has attached. The runtime finds this function with dlsym.
 */
typedef bool preload_attach_fn(const struct preload_hooks *hooks);
preload_attach_fn xpud_preload_attach;
#define PRELOAD_ATTACH_NAME "xpud_preload_attach"
