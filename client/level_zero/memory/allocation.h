/* The record of each block that the program has allocated, or opened by an IPC handle. */
#pragma once

#include "client/level_zero/base/ipc.h"
#include "client/level_zero/context/context.h"

struct allocation {
    char *base;
    size_t size;
    ze_memory_type_t type;
    uint64_t id;
    bool has_device;   /* false for host memory, and for shared memory that named no device */
    bool is_owned;     /* the context allocated it, and has not freed it */
    uint32_t openings; /* how often the context has it open by an IPC handle */
    bool is_published; /* the context owns it, and the daemon knows it by `name` */
    char name[IPC_NAME_BYTES]; /* empty until it is asked for an IPC handle */
};

/*
 * Copies out the record of the context's allocation that `pointer`, which may be any address, lies
 * in. Returns false if there is none. It takes logarithmic time, and never asks the daemon.
 */
bool allocation_find(ze_context_handle_t context, const void *pointer, struct allocation *found);

/*
 * Records a block under a new id. If the block has a record already, that one gains the ownership
 * or the openings of `values`. False if malloc fails.
 */
bool allocation_add(ze_context_handle_t context, const struct allocation *values);

/* Takes back one opening, or else the ownership. False if the block at `base` has none. */
bool allocation_remove(ze_context_handle_t context, const void *base, bool is_opening);

/* Gives the block at `base` that name. If it has one already, this copies that one to `name`. */
void allocation_agree_on_name(ze_context_handle_t context, const void *base,
                              char name[IPC_NAME_BYTES]);

/* Notes that the daemon has the name of the block at `base`, if the context still owns that. */
void allocation_note_published(ze_context_handle_t context, const void *base);
