/* Copies functions' bodies and variables' initial values into the lowered module. */
#pragma once

#include "daemon/codegen/lower/symbols.h"

/* The copy may add more pending symbols. */
bool body_copy(struct symbols *symbols, const struct pending_symbol *symbol);
