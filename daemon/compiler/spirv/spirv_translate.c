#include "daemon/compiler/spirv/spirv_translate.h"

#include "daemon/compiler/spirv/spirv_asserts.h"
#include "daemon/compiler/spirv/spirv_built_ins.h"
#include "daemon/compiler/spirv/spirv_index.h"
#include "daemon/compiler/spirv/spirv_simplify.h"
#include "daemon/compiler/spirv/spirv_specialize.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

/* The translator reads SPIR-V only from a file that it can name. */
#define SPIRV_FILE "module.spv"

/* Translator 15 refuses a later version, though it knows all that DPC++ uses of one. */
#define NEWEST_VERSION 0x10400

static void lower_version(struct blob *module)
{
    uint32_t *version = (uint32_t *)module->data + SPIRV_VERSION_WORD;
    *version = MIN(*version, NEWEST_VERSION);
}

/* Intel's driver 22.43 crashes on these, and Intel's CPU runtime computes wrong values. */
static bool refuse_odd_widths(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    for (struct instruction i = spirv_first(&spirv); i.size; i = spirv_next(&spirv, i)) {
        if (i.opcode == SpvOpTypeInt && spirv_is_odd_width(instruction_word(i, 2)))
            return fail(failure, UNSUPPORTED,
                        "the SPIR-V has integers of %u bits, as for a bit-field or a _BitInt, "
                        "which xpud does not support on Intel GPUs",
                        instruction_word(i, 2));
    }
    return true;
}

bool spirv_prepare_for_intel(struct blob *module, struct failure *failure)
{
    lower_version(module);
    return refuse_odd_widths(module, failure) && spirv_copy_built_ins(module, failure);
}

bool spirv_to_bitcode(struct build_context *build, const struct blob *spirv, struct blob *bitcode,
                      struct failure *failure)
{
    static const char *const translator[] = {
        (TOOL_TRANSLATOR), "-r", "--spirv-target-env=CL2.0", "-o=-", SPIRV_FILE, NULL,
    };
    struct blob simple;
    char path[PATH_MAX];
    *bitcode = (struct blob){0};
    if (!blob_copy(spirv->data, spirv->size, &simple, failure))
        return false;
    lower_version(&simple);
    bool ok = spirv_specialize(&simple, NULL, 0, failure) &&
              spirv_copy_built_ins(&simple, failure) && spirv_print_asserts(&simple, failure) &&
              spirv_simplify(&simple, failure) &&
              scratch_write(build->scratch, SPIRV_FILE, span_of_blob(&simple), path, failure) &&
              build_step(build, "cannot translate the SPIR-V", translator, NULL, bitcode, failure);
    blob_fini(&simple);
    return ok;
}
