#include "daemon/cpu_driver/group/group_memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "proto/base/util.h"

/* With room to align the block of each argument. */
#define LOCAL_MEMORY_BYTES (GROUP_LOCAL_BYTES + (size_t)LAUNCH_MAX_ARGUMENTS * LOCAL_ARG_ALIGNMENT)

#define ITEM_MEMORY_BYTES (sizeof(struct item_memory) + GROUP_PRIVATE_LIMIT_BYTES)

/* On both sides of each area, so that an index past a kernel's arrays faults. */
#define GUARD_BYTES (16ULL << 20)

static int print(struct group_context *context, const char *format, const void *values)
{
    return print_append(&CONTAINER_OF(context, struct group_memory, context)->printed, format,
                        values);
}

/* A pointer may be just past the end of its array. */
static bool is_within(const void *pointer, const void *start, size_t bytes)
{
    return (uintptr_t)pointer - (uintptr_t)start <= bytes;
}

static enum memory_kind find_memory(const struct group_context *context, const void *pointer)
{
    const struct group_memory *memory = CONTAINER_OF(context, struct group_memory, context);
    const char *frame = __builtin_frame_address(0);
    if (is_within(pointer, context->local_variables, LOCAL_MEMORY_BYTES))
        return MEMORY_LOCAL;
    bool is_private = is_within(pointer, frame, (size_t)(memory->stack_top - frame)) ||
                      is_within(pointer, memory->items, ITEM_MEMORY_BYTES) ||
                      is_within(pointer, memory->values, memory->value_bytes);
    return is_private ? MEMORY_PRIVATE : MEMORY_GLOBAL;
}

/* Huge pages would make 2 MiB of memory of each array that a kernel touches. */
static void *map_between_guards(size_t bytes)
{
    char *all = mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all == MAP_FAILED || mprotect(all + GUARD_BYTES, bytes, PROT_READ | PROT_WRITE) < 0)
        return NULL;
    madvise(all + GUARD_BYTES, bytes, MADV_NOHUGEPAGE);
    return all + GUARD_BYTES;
}

struct group_memory *group_memory_new(void)
{
    struct group_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return NULL;
    memory->items = map_between_guards(ITEM_MEMORY_BYTES);
    memory->printed.text = map_between_guards(PRINT_BUFFER_BYTES);
    char *local = map_between_guards(LOCAL_MEMORY_BYTES);
    if (!memory->items || !memory->printed.text || !local) {
        free(memory);
        return NULL;
    }
    memory->context = (struct group_context){
        .arguments = memory->arguments,
        .local_variables = local,
        .private_variables = memory->items->kept_values,
        .print = print,
        .find_memory = find_memory,
    };
    return memory;
}
