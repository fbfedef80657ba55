/* What the tests that need an NVIDIA GPU share: an open device, a queue, and a few kernels. */
#pragma once

#include "daemon/backend/backend.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

/* The two ranges that the supervisor takes addresses from. */
#define FIRST_RANGE 0x550000000000ULL
#define SECOND_RANGE 0x200000000000ULL

enum gpu_kernel {
    KERNEL_STORE,  /* (u32 *out, u8 a, u64 b): out[global id] = a + b + global id, in 3-D */
    KERNEL_GATE,   /* (u32 *gate, u64 ns): runs until gate[0] is set, or sets gate[1] after ns */
    KERNEL_LOCALS, /* (u32 *out, local a, local b, u32 last): marks and reads back three arrays */
    KERNEL_STACK,  /* (u32 *out, u32 index): uses 4 KiB of private memory */
    KERNEL_COUNT,
};

extern const char gpu_ptx[];

extern struct gpu {
    uint8_t uuid[UUID_BYTES];
    uint64_t local_mem_size;
    uint64_t global_mem_size;
    struct backend_device *device;
    struct backend_queue *queue;
    struct backend_module *module;
    Xpud__Kernel kernels[KERNEL_COUNT];
} gpu;

/* Adds a test, or reports it as skipped. Drivers keep descriptors open, so those are not counted.
 */
void gpu_add_test(Suite *suite, const TTest *test);

void gpu_find(void);
void gpu_open(void); /* calls gpu_find first */
void gpu_load(const struct blob *image);
void gpu_compile_and_load(void);
void gpu_close(void);

struct backend_memory gpu_import(uint64_t address, uint64_t size, bool device_read_only);
void gpu_unimport(struct backend_memory *memory);

/*
 * Creates device memory and checks that it is at `address`. If `fd` is NULL, its descriptor is
 * closed.
 */
struct backend_memory gpu_create(uint64_t address, uint64_t size, int *fd);

/* Each of these functions submits one job. gpu_finish waits for the oldest job in flight. */
void gpu_copy(uint64_t destination, uint64_t source, uint64_t size);
void gpu_fill(uint64_t destination, uint64_t size, const void *pattern, size_t width);
void gpu_launch(struct backend_queue *queue, enum gpu_kernel kernel,
                const struct launch_plan *plan);
void gpu_gate(struct backend_queue *queue, const volatile uint32_t *gate, uint64_t timeout_ns);
struct backend_times gpu_finish(struct backend_queue *queue);

/* Returns the plan of a launch with one work-item and no arguments yet. */
struct launch_plan gpu_plan(void);
void gpu_plan_value(struct launch_plan *plan, const void *data, uint32_t size);
void gpu_plan_local(struct launch_plan *plan, uint32_t size);
