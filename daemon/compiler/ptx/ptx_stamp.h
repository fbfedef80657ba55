/*
 * Makes each kernel of a PTX module stamp its own start; see daemon/backend/device_stamp.h. This is
 * the last step before the driver's compiler, so it serves PTX of any origin, and bundles do not
 * hold its result.
 *
 * A kernel gets one more parameter, after all others, of four 64-bit words:
 *
 *   stamp     where to write, in host memory; with 0, the kernel writes nothing
 *   sequence  what to write
 *   notice    a word of device memory, or 0
 *   ticket    a value that `notice` has never held
 *
 * The first block writes the stamp. With a notice, no block runs the kernel's own code before the
 * stamp has reached the host: the first block sets the notice to the ticket after a fence, and the
 * others wait for that. A block that has waited long stamps by itself, so none can wait for ever.
 */
#pragma once

#include "daemon/compiler/base/signature.h"
#include "proto/base/file.h"

/*
 * Replaces `ptx`, whose lines keep their numbers, and sets each kernel's stamps_start. A kernel
 * whose parameters leave no room for another stays as it is.
 */
bool ptx_stamp_add(struct blob *ptx, const Xpud__CompiledModule *signatures,
                   struct failure *failure);
