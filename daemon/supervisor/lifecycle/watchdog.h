/*
 * The check of all workers that runs once a second. It kills processes that hang, stops idle ones,
 * starts those that a queue or a device check waits for, moves contexts out of retiring workers,
 * and frees the records of workers that will never be used again.
 */
#pragma once

#include "daemon/supervisor/workers/worker_table.h"

/* Returns whether any worker will need the next check too. */
bool watchdog_check_workers(struct worker_table *table);
