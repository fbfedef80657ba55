/*
 * Builds the list of a module's kernels and parameters, within the limits of proto/limits.h. The
 * list is a CompiledModule with no image, allocated so that message_free frees it.
 */
#pragma once

#include "daemon/code/span.h"
#include "daemon/tools/compile.pb-c.h"
#include "proto/base/failure.h"

/* A module's constants of up to this size together are not state, unless it has other state. */
#define STATE_SHARED_CONSTANT_BYTES (2U << 20)

Xpud__CompiledModule *signatures_new(struct failure *failure);

/* Returns the new kernel, which the list owns, or NULL. */
Xpud__Kernel *signatures_add_kernel(Xpud__CompiledModule *list, struct span name,
                                    struct failure *failure);

/* NULL if there is none. */
Xpud__Kernel *signatures_find(const Xpud__CompiledModule *list, struct span name);

/* Copies `param`, whose own two strings are ignored. */
bool signature_add_param(Xpud__Kernel *kernel, const Xpud__Param *param, struct span name,
                         struct span type_name, struct failure *failure);

/*
 * Describes a parameter of the type `spelling`, such as "image2d_t" or "sampler_t". An image's
 * `access` is as "read_only". Returns false for any type that is no image or sampler of ours.
 */
bool signature_describe_handle(Xpud__Param *param, struct span spelling, struct span access);

/* Whether the parameter's type has a star. */
bool signature_is_pointer(const Xpud__Param *param);

bool signature_require_group(Xpud__Kernel *kernel, const uint32_t size[3], struct failure *failure);

/* Records why the kernel cannot be made. `reason` may be `failure` itself. */
bool signature_set_failure(Xpud__Kernel *kernel, const struct failure *reason,
                           struct failure *failure);

/* Refuses a list with no kernel. */
bool signatures_check(const Xpud__CompiledModule *list, struct failure *failure);

/* Without this prefix, the translator takes a source's own clamp() for the built-in function. */
#define SYMBOL_OWN_OVERLOAD "xpud_overload"

/* What a person calls a symbol: "dot" for "_Z3dotDv4_fS_". */
struct span symbol_plain_name(struct span symbol);
