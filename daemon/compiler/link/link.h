/*
 * Links SPIR-V modules, with no tool. An imported function gets a body that calls the exported one,
 * and an imported variable becomes a constant that is the exported one's address. Exports stay, as
 * do imports that nothing defines, so the result can be linked again.
 */
#pragma once

#include "proto/base/file.h"
#include "proto/xpud.pb-c.h"

/* Of one object at least. The result is valid SPIR-V. */
bool link_objects(Xpud__SourceFile *const *objects, size_t count, struct blob *linked,
                  struct failure *failure);
