/*
 * The table that codegen.so exports. Each entry runs its work under ir_catch_fatal_errors, so that
 * a fatal error of LLVM's becomes a failure that gives the reason.
 */
#include "daemon/codegen/codegen.h"

#include "daemon/codegen/cpu/cpu.h"
#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/nvptx/nvptx.h"
#include "daemon/codegen/portable/for_spirv.h"
#include "daemon/codegen/portable/link.h"
#include "daemon/codegen/portable/signatures.h"
#include "daemon/codegen/state/values.h"

/* The arguments of any one entry. */
struct plugin_call {
    struct span bitcode;
    Xpud__CompiledModule *module;
    const struct codegen_object *objects;
    size_t object_count;
    enum codegen_linkage linkage;
    const struct codegen_request *request;
    struct blob *result;
    struct blob *notes;
};

static bool run_read_signatures(void *data, struct failure *failure)
{
    const struct plugin_call *call = data;
    return portable_read_signatures(call->bitcode, call->module, failure);
}

static bool read_signatures(struct span bitcode, Xpud__CompiledModule *module,
                            struct failure *failure)
{
    struct plugin_call call = {.bitcode = bitcode, .module = module};
    return ir_catch_fatal_errors(run_read_signatures, &call, failure);
}

static bool run_read_state(void *data, struct failure *failure)
{
    const struct plugin_call *call = data;
    return state_read(call->bitcode, call->module, failure);
}

static bool read_state(struct span bitcode, Xpud__CompiledModule *module, struct failure *failure)
{
    struct plugin_call call = {.bitcode = bitcode, .module = module};
    return ir_catch_fatal_errors(run_read_state, &call, failure);
}

static bool run_link(void *data, struct failure *failure)
{
    const struct plugin_call *call = data;
    return portable_link(call->objects, call->object_count, call->result, failure);
}

static bool link_objects(const struct codegen_object *objects, size_t count, struct blob *linked,
                         struct failure *failure)
{
    struct plugin_call call = {.objects = objects, .object_count = count, .result = linked};
    return ir_catch_fatal_errors(run_link, &call, failure);
}

static bool run_prepare_for_spirv(void *data, struct failure *failure)
{
    const struct plugin_call *call = data;
    return portable_prepare_for_spirv(call->bitcode, call->linkage, call->result, call->notes,
                                      failure);
}

static bool prepare_for_spirv(struct span bitcode, enum codegen_linkage linkage,
                              struct blob *prepared, struct blob *notes, struct failure *failure)
{
    struct plugin_call call = {
        .bitcode = bitcode,
        .linkage = linkage,
        .result = prepared,
        .notes = notes,
    };
    return ir_catch_fatal_errors(run_prepare_for_spirv, &call, failure);
}

static bool run_generate(void *data, struct failure *failure)
{
    const struct plugin_call *call = data;
    if (call->request->target == CODEGEN_TARGET_NVPTX)
        return nvptx_generate(call->request, call->result, failure);
    return cpu_generate(call->request, call->result, failure);
}

static bool generate(const struct codegen_request *request, struct blob *code,
                     struct failure *failure)
{
    struct plugin_call call = {.request = request, .result = code};
    return ir_catch_fatal_errors(run_generate, &call, failure);
}

const struct codegen xpud_codegen = {
    .read_signatures = read_signatures,
    .read_state = read_state,
    .link = link_objects,
    .prepare_for_spirv = prepare_for_spirv,
    .generate = generate,
};
