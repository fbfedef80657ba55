/*
 * What the linker's --wrap puts between xpud's own code and the allocators. Each call may be the
 * one that fails, and the blocks that are live are counted.
 */
#include <protobuf-c/protobuf-c.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/sweep/board.h"

#include "proto/base/util.h"

/* Gives the linker's two names for a function ones that are not reserved. */
#define WRAP(name)                                         \
    __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name)

WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(reallocarray);
WRAP(free);
WRAP(strdup);
WRAP(strndup);
WRAP(asprintf);
WRAP(mmap);
WRAP(memfd_create);
WRAP(socketpair);
WRAP(protobuf_c_message_unpack);
WRAP(protobuf_c_message_free_unpacked);

/* What asprintf becomes under _FORTIFY_SOURCE. */
int wrap_asprintf_chk(char **text, int flag, const char *format,
                      ...) __asm__("__wrap___asprintf_chk");

#define FAILS(function) board_fails_allocation(function, __builtin_return_address(0))

/* ---- Live blocks. Libraries allocate some of what xpud frees, so a count would drift. ---- */

#define MAX_LIVE 8192

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t live[MAX_LIVE]; /* inverted, or a leak checker would take them for references */
static size_t live_count;

static void *remember(void *block)
{
    if (!block)
        return NULL;
    pthread_mutex_lock(&lock);
    if (live_count == MAX_LIVE) {
        fputs("too many blocks are live to keep count of\n", stderr);
        abort();
    }
    live[live_count++] = ~(uintptr_t)block;
    board_count_live(1);
    pthread_mutex_unlock(&lock);
    return block;
}

static void forget(const void *block)
{
    pthread_mutex_lock(&lock);
    for (size_t i = live_count; block && i-- > 0;) {
        if (live[i] == ~(uintptr_t)block) {
            live[i] = live[--live_count];
            board_count_live(-1);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

/* ---- The heap ---- */

void *wrap_malloc(size_t size)
{
    return FAILS("malloc") ? NULL : remember(real_malloc(size));
}

void *wrap_calloc(size_t count, size_t size)
{
    return FAILS("calloc") ? NULL : remember(real_calloc(count, size));
}

void *wrap_realloc(void *block, size_t size)
{
    if (FAILS("realloc"))
        return NULL;
    forget(block);
    return remember(real_realloc(block, size));
}

void *wrap_reallocarray(void *block, size_t count, size_t size)
{
    if (FAILS("reallocarray"))
        return NULL;
    forget(block);
    return remember(real_reallocarray(block, count, size));
}

void wrap_free(void *block)
{
    forget(block);
    real_free(block);
}

char *wrap_strdup(const char *text)
{
    return FAILS("strdup") ? NULL : remember(real_strdup(text));
}

char *wrap_strndup(const char *text, size_t most)
{
    return FAILS("strndup") ? NULL : remember(real_strndup(text, most));
}

__attribute__((format(printf, 2, 0))) static int print_new(char **text, const char *format,
                                                           va_list args)
{
    int length = vasprintf(text, format, args);
    if (length >= 0)
        remember(*text);
    return length;
}

int wrap_asprintf(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = FAILS("asprintf") ? -1 : print_new(text, format, args);
    va_end(args);
    return length;
}

__attribute__((format(printf, 3, 4))) int wrap_asprintf_chk(char **text, UNUSED int flag,
                                                            const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = FAILS("asprintf") ? -1 : print_new(text, format, args);
    va_end(args);
    return length;
}

/* ---- Messages. One counts as one allocation: what happens inside is protobuf-c's affair. ---- */

ProtobufCMessage *wrap_protobuf_c_message_unpack(const ProtobufCMessageDescriptor *type,
                                                 ProtobufCAllocator *allocator, size_t size,
                                                 const uint8_t *data)
{
    if (allocator)
        return real_protobuf_c_message_unpack(type, allocator, size, data);
    return FAILS("protobuf_c_message_unpack")
               ? NULL
               : remember(real_protobuf_c_message_unpack(type, NULL, size, data));
}

void wrap_protobuf_c_message_free_unpacked(ProtobufCMessage *message, ProtobufCAllocator *allocator)
{
    forget(message);
    real_protobuf_c_message_free_unpacked(message, allocator);
}

/* ---- The kernel's memory, which the test counts through /proc ---- */

void *wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return FAILS("mmap") ? MAP_FAILED : real_mmap(address, size, protection, flags, fd, offset);
}

int wrap_memfd_create(const char *name, unsigned flags)
{
    return FAILS("memfd_create") ? -1 : real_memfd_create(name, flags);
}

int wrap_socketpair(int domain, int type, int protocol, int sockets[2])
{
    return FAILS("socketpair") ? -1 : real_socketpair(domain, type, protocol, sockets);
}
