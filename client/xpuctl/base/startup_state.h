/* What xpuctl changes in the process that it was given, and puts back for another program. */
#pragma once

#include <stdbool.h>

/* Opens standard descriptors that are closed, and sets the signals that xpuctl depends on. */
bool inheritance_adjust(void);

/* For a child that is about to become another program. */
void inheritance_restore(void);
