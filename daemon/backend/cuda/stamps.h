/*
 * Tells each kernel where to write its start stamp, which shows that it has begun.
 * daemon/code/ptx_convention.h describes what kernels do with it.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/code/ptx_convention.h"

struct cuda_device;

/* The memory that one device's kernels stamp. All zero until cuda_stamps_pin. */
struct cuda_stamps {
    struct device_stamps *table; /* pinned; or NULL */
    uint64_t scratch; /* device memory with a `struct ptx_scratch` for each entry of the table */
    uint64_t last_ticket;
};

bool cuda_stamps_pin(struct cuda_device *device, struct device_stamps *table,
                     struct failure *failure);
void stamps_fini(struct cuda_stamps *stamps);

/*
 * Returns the stamp parameter for a launch, and marks its gate as accepted. If `gate` is NULL or
 * has no device stamp, the parameter is zero and the kernel writes nothing.
 */
struct ptx_stamp stamps_accept_gate(struct cuda_stamps *stamps, struct start_gate *gate);
