/*
 * Removes what does not change a module's results, and what the validator or the translator of some
 * supported release refuses: debug information, and the extensions that only advise an optimiser.
 */
#pragma once

#include "daemon/code/spirv.h"
#include "daemon/tools/compile.pb-c.h"

/* It is safe on a module that has not been validated. */
bool spirv_drop_hints(struct blob *module, struct failure *failure);

/*
 * SYCL's runtime asks for a device_global by a name of its own, which spirv_drop_hints has kept as
 * a note. This lists each such variable of `state` again, under that name. `state` may be NULL.
 */
bool spirv_add_host_names(const struct spirv *spirv, Xpud__ModuleState *state,
                          struct failure *failure);
