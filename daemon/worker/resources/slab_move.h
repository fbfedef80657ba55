/*
 * The steps by which the supervisor moves slabs to the host and back. It sends them only while the
 * worker is paused, and destroys no slab that a step is using. A slab stays granted to its contexts
 * throughout, so what they have recorded or prepared stays valid.
 */
#pragma once

#include "daemon/ipc/host_files.h"
#include "daemon/worker/resources/resource.h"

struct slab_mover {
    struct resource_table *table;
    int files[HOST_FILE_COUNT]; /* for the next copy; -1 until they come */
};

void slab_mover_init(struct slab_mover *mover, struct resource_table *table);

/* Each of these carries out the command of its name. Those that take `fd` close it. */
void slab_move_host_file(struct slab_mover *mover, const Xpud__Command *command, int fd);
void slab_move_copy(struct slab_mover *mover, const Xpud__Command *command);
void slab_move_detach(struct slab_mover *mover, const Xpud__Command *command);
void slab_move_attach(struct slab_mover *mover, const Xpud__Command *command, int fd);
