/*
 * Takes the supervisor's log to standard error or the journal without ever making a caller wait for
 * whoever reads it. Lines wait in a bounded backlog, and a thread writes them. When the backlog is
 * full, children's output is dropped first and then the oldest lines, and a line says how many.
 */
#pragma once

#include "proto/base/failure.h"

/* Starts the writing thread. Call this before any other thread or child starts. */
bool log_writer_start(struct failure *failure);

/* Waits a few seconds at most for the backlog to be written. Call this before exiting. */
void log_writer_flush(void);
