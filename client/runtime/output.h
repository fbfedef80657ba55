/* Passes on what kernels have printed. */
#pragma once

#include <xpud.h>

/*
 * Writes the queue's text to standard output. From the report of a failed assert on, it goes to
 * standard error, and the program is then aborted, as SYCL requires.
 */
void output_print(xpud_queue *backing);
