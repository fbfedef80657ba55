/* What `xpuctl status` prints, parts of which `top` shows too. */
#pragma once

#include "client/xpuctl/base/command.h"
#include "client/xpuctl/output/table.h"

extern const struct cli_command status_command;

/* Prints the status. This sorts its lists in place, the largest holders of memory first. */
bool status_print(Xpud__Status *status, const char *socket_path, FILE *out,
                  struct failure *failure);

/* Whether `sentence`, one of the status's `missing_drivers`, is also among its `broken_drivers`. */
bool status_driver_is_broken(const Xpud__Status *status, const char *sentence);

/* Adds two cells to the table: the tenant's memory, and its limit. */
void status_add_tenant_memory(struct table *table, const Xpud__TenantStatus *tenant);
