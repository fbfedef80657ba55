/*
 * The state folder and the caches in it. They are optional: trouble with them stops neither the
 * daemon nor a job. They are checked once a second, on the thread pool, so that the status names
 * the trouble for as long as it lasts.
 */
#pragma once

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/tenants/tenant.h"

struct state_folder;

/* Makes the folder and locks it, as far as it can. It fails if another daemon is using it. */
struct state_folder *state_folder_open(struct services *services, struct tenant_table *tenants,
                                       struct failure *failure);

/* Ends the checks, and accepts NULL. The loop must run to its end before state_folder_free. */
void state_folder_stop(struct state_folder *folder);
void state_folder_free(struct state_folder *folder);

/*
 * Describes what is wrong with the state folder or the caches. Empty if all is well, and for NULL.
 */
char *state_folder_problem(struct state_folder *folder);
