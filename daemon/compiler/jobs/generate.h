/* Makes the code of a module's kernels with codegen.so, and leaves out those that cannot be made.
 */
#pragma once

#include "daemon/codegen/codegen.h"
#include "daemon/compiler/base/build.h"

/* Turns generated code into the image that a device loads. */
typedef bool finish_code_fn(struct build_context *build, const struct blob *code,
                            struct blob *image, struct failure *failure);

struct generate_request {
    enum codegen_target target;
    struct span bitcode;
    const Xpud__CompiledModule *signatures; /* the kernels to make, and the module's state */
    finish_code_fn *finish;                 /* NULL if the generated code is the image */
};

/*
 * A kernel that cannot be made gets its `failure` set, unless it has one, and a warning in the log.
 * The image has the others. If no kernel can be made, the first one's failure is the result.
 */
bool generate_image(struct build_context *build, const struct generate_request *request,
                    struct blob *image, struct failure *failure);
