#include "daemon/compiler/spirv/spirv_translate.h"

#include "daemon/compiler/spirv/spirv_built_ins.h"
#include "daemon/compiler/spirv/spirv_simplify.h"
#include "daemon/compiler/spirv/spirv_specialize.h"
#include "daemon/tools/tool.h"

/* The translator reads SPIR-V only from a file that it can name. */
#define SPIRV_FILE "module.spv"

bool spirv_to_bitcode(struct build_context *build, const struct blob *spirv, struct blob *bitcode,
                      struct failure *failure)
{
    static const char *const translator[] = {
        (TOOL_TRANSLATOR), "-r", "--spirv-target-env=CL2.0", "-o=-", SPIRV_FILE, NULL,
    };
    struct blob simple;
    char path[PATH_MAX];
    *bitcode = (struct blob){0};
    bool ok = blob_copy(spirv->data, spirv->size, &simple, failure) &&
              spirv_specialize(&simple, NULL, 0, failure) &&
              spirv_copy_built_ins(&simple, failure) && spirv_simplify(&simple, failure) &&
              scratch_write(build->scratch, SPIRV_FILE, span_of(simple.data, simple.size), path,
                            failure) &&
              build_step(build, "cannot translate the SPIR-V", translator, NULL, bitcode, failure);
    blob_fini(&simple);
    return ok;
}
