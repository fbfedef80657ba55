/*
 * What the code generator's shared object gives the CPU driver, and what its code expects in
 * return. A change to any layout here needs a new NATIVE_VERSION.
 *
 * One thread runs a whole work-group. A kernel is cut into regions at its points, the places where
 * work-items meet. A region is a function that takes many work-items, one after another, from one
 * point to their next. A kernel with no barrier and no sub-group function is usually one region.
 */
#pragma once

#include <stdint.h>

#define GROUP_MAX_ITEMS 4096

/*
 * The limit of the stack that a kernel's variables take, and also that of all that a group's items
 * keep from one region to the next. Only the pages that a kernel touches become memory.
 */
#define GROUP_PRIVATE_LIMIT_BYTES (64ULL << 20)

/* That of a group's local memory and item memory, and so the most that a variable may ask for. */
#define GROUP_MEMORY_ALIGNMENT 4096

/* How many work-items of a row usually share one vector instruction. */
#define VECTOR_ITEMS 8

#define MIN_SUB_GROUP_SIZE 8
#define MAX_SUB_GROUP_SIZE 32

/* ---- Running a region ---- */

/* Work-items from `x_begin` to before `x_end`, in some rows. A row is the items of one y and z. */
struct item_range {
    uint64_t x_begin;
    uint64_t x_end;
    uint64_t row_begin;
    uint64_t row_end;
    uint64_t y; /* of the first row */
    uint64_t z;
};

enum memory_kind {
    MEMORY_GLOBAL,
    MEMORY_LOCAL,
    MEMORY_PRIVATE,
};

/* What a region knows of its launch and its work-group. */
struct group_context {
    uint64_t group_count[3];
    uint64_t offset[3];
    uint64_t group_size[3];
    uint64_t group_id[3];
    uint64_t dimensions;
    struct item_range items; /* those to run; never empty */
    void **arguments;        /* the address of each parameter's value */
    char *local_variables;
    char *private_variables; /* `kept_values` of the item memory, as a pointer that may escape */
    int (*print)(struct group_context *context, const char *format, const void *values);
    enum memory_kind (*find_memory)(const struct group_context *context, const void *pointer);
};

/* The extra cache line keeps the arrays from competing for the same sets of the cache. */
#define ITEM_ARRAY_LENGTH (GROUP_MAX_ITEMS + 16)

/* What work-items leave for one another and for later regions, indexed by linear local id. */
struct item_memory {
    uint32_t next_point[ITEM_ARRAY_LENGTH];
    uint32_t sent[ITEM_ARRAY_LENGTH];     /* the value of a shuffle, or the condition of a ballot */
    uint32_t lane[ITEM_ARRAY_LENGTH];     /* that a shuffle reads */
    uint32_t received[ITEM_ARRAY_LENGTH]; /* the driver writes the result of either here */
    _Alignas(GROUP_MEMORY_ALIGNMENT) char kept_values[];
};

#define POINT_RETURNED UINT32_MAX
#define POINT_OF_EACH_ITEM (UINT32_MAX - 1)

/*
 * Returns the point that all the work-items have reached, or POINT_OF_EACH_ITEM after it has set
 * their `next_point`. Until that first happens in a group, each call runs the whole group, and the
 * first region does so without reading `items`.
 */
typedef uint32_t region_fn(struct group_context *context, struct item_memory *memory);

/* ---- The description of the kernels, in which every member is 64 bits wide ---- */

enum point_kind {
    POINT_PAUSE, /* work-items need not wait here; the kernel's start is one */
    POINT_BARRIER,
    POINT_SUB_GROUP_BARRIER,
    POINT_SHUFFLE,
    POINT_BALLOT,
};

struct point_code {
    uint64_t kind;
    uint64_t depth; /* where a sub-group's lanes have parted, those at the deepest point go first */
    region_fn *run; /* the region that follows the point */
};

enum param_kind {
    PARAM_VALUE,
    PARAM_POINTER,
    PARAM_LOCAL,
};

struct param_code {
    uint64_t kind;
    uint64_t bytes;
};

struct kernel_code {
    const char *name;
    uint64_t required_group[3]; /* zeros if it requires none */
    uint64_t max_group_size;
    uint64_t sub_group_size;
    uint64_t private_bytes; /* for one work-item */
    uint64_t local_bytes;   /* of its `local` variables together */
    uint64_t flushes_denormals;
    uint64_t param_count;
    const struct param_code *params;
    const struct point_code *points; /* the first is the start */
};

/* The shared object's one symbol. */
#define MODULE_CODE_SYMBOL "xpud_module_code"

struct module_code {
    uint64_t kernel_count;
    const struct kernel_code *kernels;
};
