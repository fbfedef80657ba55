/* A session whose device memory is filled and checked by tests/kernels/pattern.cl. */
#pragma once

#include "tests/harness/session.h"

#define PATTERNED_BLOCKS 16

struct patterned {
    struct session session;
    xpud_module *module;
    const xpud_kernel *advance;
    volatile uint32_t *wrong;
    size_t count;
    struct patterned_block {
        void *words; /* NULL once it is freed */
        size_t size;
        uint32_t seed; /* 0 until it is filled */
    } blocks[PATTERNED_BLOCKS];
};

/* Makes the CPU device of the next daemon a discrete one, whose memory can move as NVIDIA's can. */
void patterned_imitate_gpu(void);

/* Takes the connection over. */
void patterned_open(struct patterned *client, xpud_connection *connection, bool own_worker);
void patterned_close(struct patterned *client);

/* Allocates blocks, each in a slab of its own, and stops at the first that is refused. */
xpud_status patterned_add(struct patterned *client, size_t count, size_t size);
void patterned_free(struct patterned *client, size_t index);

/* Submit jobs that check every block and write it anew; wait for them; or both. */
void patterned_submit(struct patterned *client);
void patterned_wait(struct patterned *client);
void patterned_check(struct patterned *client);
