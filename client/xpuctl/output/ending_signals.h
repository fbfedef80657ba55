/* The signals that end xpuctl, for a command that has something to do first. */
#pragma once

#include <signal.h>

/* `handler` must finish with ending_signals_end_by. An ignored signal, as under nohup, stays so. */
void ending_signals_handle(void (*handler)(int number));

/* Ends the program as the signal would have without a handler. */
void ending_signals_end_by(int number);

/* Blocks them, and returns the mask to restore. */
sigset_t ending_signals_block(void);
void ending_signals_restore(const sigset_t *previous);
