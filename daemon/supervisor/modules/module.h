/*
 * A module in a worker, known by the hash of its source. Clients that load the same source share
 * one, also while it compiles, and it stays loaded for a while after the last has let go.
 *
 * They must not share program-scope variables. Where a module has any, each load of it gets an
 * instance: a module with a handle of its own, which holds the shared one for its code, and a slab
 * for the variables. The slab outlives a worker as any other does.
 *
 * The variables of hand-written PTX are part of its code. The shared module is then only compiled,
 * each instance loads the code for itself, and its slab is only the charge for the variables. In a
 * later worker such an instance refuses every launch.
 *
 * A lazy module has only its kernels' signatures. A kernel that is needed, or a batch of prefetched
 * ones, becomes a kernel module: a module of its own, which is compiled, loaded, charged and
 * restored as any other is, and which the worker attaches to the lazy one. It lasts as long as the
 * lazy module, and serves its instances too.
 *
 * This header has the records and their lifetime. module_load.h makes modules, and module_restore.h
 * gives them to another process.
 */
#pragma once

#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/workers/worker.h"

#define MODULE_KEY_BYTES 32

enum module_state {
    MODULE_COMPILING,
    MODULE_COMPILED, /* a kernel module that was compiled ahead, and that nobody needs yet */
    MODULE_LOADING,
    MODULE_READY,
    MODULE_DESTROYING,
};

struct module {
    struct worker *worker;
    uint64_t id;
    uint8_t key[MODULE_KEY_BYTES];
    enum module_state state;
    bool lost; /* compiling was cancelled, or a later process could not load the module */
    size_t holders;
    uint64_t dropped_at_ms;

    struct module *code;    /* NULL unless it is an instance */
    struct slab *variables; /* an instance's */

    struct module *parent; /* the lazy module that holds a kernel module; NULL once it has let go */
    struct kernel_batch batch; /* which of its parent's kernels a kernel module has */
    bool is_kernel;            /* it is a kernel module */

    /* An instance has these in its `code`. */
    bool lazy;
    bool state_in_code;
    bool portable_is_spirv;
    struct map kernels;   /* from the index of a lazy module's kernel to its kernel module */
    uint64_t state_bytes; /* of the variables that each instance gets; 0 if it needs none */
    int source_fd;        /* open while the module compiles */
    int compiled_fd;
    uint64_t portable_offset; /* its portable form is the rest of that file; 0 if it has none */
    char *build_log;

    uint64_t stack_bytes; /* the device memory that its kernels' stacks need, once it is loaded */
    bool cached;          /* nothing was compiled to make it */
    Xpud__Report *loaded; /* holds the kernels' signatures */

    struct list waiters;
    struct compilation compilation;
    struct call call;
    struct call restore_call;
    unsigned restore_deaths;
};

/* Creates a record that nobody holds, and adds it to the worker's modules. */
struct module *module_new(struct worker *worker, uint64_t id, enum module_state state,
                          struct failure *failure);

/* Creates the record of a kernel module, which `parent` holds. Its kernels must have none yet. */
struct module *module_new_kernel(struct module *parent, const struct kernel_batch *batch,
                                 uint64_t id, enum module_state state, struct failure *failure);

/* Add a kernel to a kernel module whose compiler has not started, or take one out of it. */
bool module_add_kernel(struct module *module, uint32_t index, struct failure *failure);
void module_remove_kernel(struct module *module, uint32_t index);

/* Takes a kernel module out of its parent, so that the next request for its kernels starts anew. */
void module_detach(struct module *module);

/* Frees the record of a module that the worker's process does not have. */
void module_free(struct module *module);

/* Has the worker's process unload a module, and then frees it. */
void module_destroy(struct module *module);

/* Gives up a reference. A module that nobody holds is kept for a while, if that costs little. */
void module_drop(struct module *module);

/* Unloads modules that nobody holds, the longest unused first, until at most `keep` are left. */
void module_trim_cache(struct worker *worker, size_t keep);

/* Stops compiling a module. It is freed now or when its compiler has exited. */
void module_cancel(struct module *module);

/* Returns the shared module that has an instance's code, or else `module` itself. */
struct module *module_code(struct module *module);

/* Returns the name that a kernel is shown by, or NULL if there is no such kernel. */
const char *module_kernel_name(const struct worker *worker, uint64_t module_id, uint32_t index);

/* Returns what is known now of a loaded module's kernel, whose index must be valid. */
Xpud__Kernel *module_describe_kernel(struct module *module, uint32_t index);
