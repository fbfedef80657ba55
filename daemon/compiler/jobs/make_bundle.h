/* The job of --bundle. */
#pragma once

#include "daemon/compiler/base/build.h"

/* A form that cannot be made is left out, with a warning in the log. */
bool make_bundle(struct build_context *build, const Xpud__ModuleSource *source, struct blob *bundle,
                 struct failure *failure);
