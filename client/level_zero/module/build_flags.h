/* Build flags. xpud's compiler takes none for SPIR-V, so they can only be ignored. */
#pragma once

#include "client/level_zero/module/build_log.h"

/* Warns of each flag that might have changed a result. `flags` may be NULL. */
void build_flags_check(const char *flags, const xpud_device_info *device, struct buffer *log);
