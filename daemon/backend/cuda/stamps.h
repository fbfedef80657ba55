/* Tells kernels where to stamp their start. See daemon/compiler/ptx/ptx_stamp.h for their side. */
#pragma once

#include "daemon/backend/backend.h"

/* A device's part. It starts as zeros. */
struct stamps {
    struct device_stamps *table; /* pinned; or NULL */
    uint64_t notices;            /* device memory: a word for each entry of the table */
    uint64_t last_ticket;
};

struct stamp_param {
    uint64_t stamp;
    uint64_t sequence;
    uint64_t notice;
    uint64_t ticket;
};

bool cuda_stamps_pin(struct backend_device *device, struct device_stamps *table,
                     struct failure *failure);
void stamps_fini(struct stamps *stamps);

/* For a kernel that has the parameter. Accepts the gate, unless it is NULL or has no stamp. */
struct stamp_param stamps_accept_gate(struct stamps *stamps, struct start_gate *gate);
