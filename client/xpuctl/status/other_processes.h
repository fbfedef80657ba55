/* The processes that use a device without xpud, as `status` and `top` show them. */
#pragma once

#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/table.h"

/* Sorts the status's list in place: the busiest first, and then the largest. */
void other_processes_sort(const Xpud__Status *status);

/* Starts a table, and fills it with the first `count` processes. */
void other_processes_fill_table(struct table *table, const Xpud__Status *status, size_t count);

json_t *other_processes_json(const Xpud__Status *status);
