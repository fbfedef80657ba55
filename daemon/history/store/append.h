/* Adds a batch's rows and summaries to the database. The writer thread runs it. */
#pragma once

#include "daemon/history/sql.h"
#include "daemon/history/store/batch.h"

/* Writes the batch inside the caller's open transaction. */
bool append_batch(struct sql *sql, struct store_batch *batch, struct failure *failure);

/* Defines the SQL function that append_batch needs. Call it once for each connection. */
bool append_prepare_connection(struct sql *sql, struct failure *failure);
