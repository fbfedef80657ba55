/* What the daemon has programs do: move their memory to the host and back, and time their kernels.
 */
#pragma once

#include "daemon/supervisor/programs/program.h"

/* Orders the tenant's programs, and those that come later, to suspend themselves or to resume. */
void program_order_all(struct program_table *table, struct tenant *tenant, bool suspends);

/* Gives a program that has just opened a device its tenant's last order. */
void program_pass_order(struct program *program);

void program_take_report(struct client *client, const Xpud__SuspensionReport *report);

/* Checks that every program has carried out the last order. NOT_READY while one is still at it. */
bool program_check_orders(const struct program_table *table, const struct tenant *tenant,
                          struct failure *failure);

/* Has a client time its kernels for so long. Fails if it is no such program. */
bool program_order_timing(struct client *client, uint64_t duration_ns, struct failure *failure);
