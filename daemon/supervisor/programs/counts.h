/* Brings what programs have counted and timed into the history and the meters. */
#pragma once

#include "daemon/supervisor/programs/program.h"

/* Takes the counts out of a page. */
void program_take_counts(struct program *program);

/* Comes before each answer, so that it has every launch. */
void program_take_all_counts(struct program_table *table);

bool program_add_timed(struct program *program, const Xpud__TimedKernels *message,
                       struct failure *failure);
