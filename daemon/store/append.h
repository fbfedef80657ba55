/* Adds rows to the database and removes the oldest. The writer thread runs it. */
#pragma once

#include "daemon/store/batch.h"
#include "daemon/store/database.h"

/* One transaction on an open database: on failure nothing of the batch is in it. */
bool append_batch(struct database *database, const struct batch *batch, struct failure *failure);
