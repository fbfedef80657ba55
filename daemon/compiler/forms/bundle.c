#include "daemon/compiler/forms/bundle.h"

#include <limits.h>

#include "daemon/code/buffer.h"
#include "daemon/compiler/base/envelope.h"
#include "daemon/compiler/forms/bundled_signatures.h"
#include "proto/limits.h"

/* A bundle has to fit in a ModuleSource, beside its path. */
#define MAX_BUNDLE_BYTES (LIMIT_MODULE_BYTES - 2 * PATH_MAX)

/* A new field that older readers can ignore needs no new version. */
static const struct envelope_format format = {"bundle", BUNDLE_MAGIC, 1, &xpud__bundle__descriptor};

static ProtobufCBinaryData field_of(const struct blob *blob)
{
    return (ProtobufCBinaryData){blob->size, blob->data};
}

bool bundle_pack(const struct portable_module *module, struct blob *file, struct failure *failure)
{
    Xpud__Bundle bundle = XPUD__BUNDLE__INIT;
    bundle.bitcode = field_of(&module->bitcode);
    bundle.llvm_version = module->bitcode.size ? LLVM_VERSION : 0;
    bundle.spirv = field_of(&module->spirv);
    bundle.ptx = field_of(&module->ptx);
    bundle.ptx_convention = module->ptx_convention;
    if (module->ptx_convention == PTX_CURRENT) {
        bundle.kernels = module->signatures->kernels;
        bundle.n_kernels = module->signatures->n_kernels;
        bundle.state = module->signatures->state;
    }
    *file = (struct blob){0};
    if (protobuf_c_message_get_packed_size(&bundle.base) > MAX_BUNDLE_BYTES)
        return fail(failure, LIMIT, "the bundle would be larger than the limit of %u bytes",
                    MAX_BUNDLE_BYTES);
    return envelope_pack(&format, &bundle.base, file, failure);
}

static bool is_ptx_usable(const Xpud__Bundle *bundle)
{
    switch (bundle->ptx_convention) {
    case PTX_HAND_WRITTEN:
        return bundle->spirv.len == 0 && bundle->bitcode.len == 0;
    case PTX_PLAIN:
    case PTX_WITH_RANGE:
        return bundle->spirv.len > 0;
    default:
        return bundle->ptx_convention == PTX_CURRENT;
    }
}

static bool take_ptx(const Xpud__Bundle *bundle, struct portable_module *module,
                     struct failure *failure)
{
    if (bundle->ptx.len == 0 || !is_ptx_usable(bundle))
        return true;
    module->ptx_convention = bundle->ptx_convention;
    if (module->ptx_convention == PTX_CURRENT) {
        module->signatures = bundled_signatures_copy(bundle, failure);
        if (!module->signatures)
            return false;
    }
    return blob_copy(bundle->ptx.data, bundle->ptx.len, &module->ptx, failure);
}

static bool take_forms(const Xpud__Bundle *bundle, struct portable_module *module,
                       struct failure *failure)
{
    size_t bitcode_bytes = bundle->llvm_version <= LLVM_VERSION ? bundle->bitcode.len : 0;
    if (!blob_copy(bundle->bitcode.data, bitcode_bytes, &module->bitcode, failure) ||
        !blob_copy(bundle->spirv.data, bundle->spirv.len, &module->spirv, failure) ||
        !take_ptx(bundle, module, failure))
        return false;
    if (module->bitcode.size || module->spirv.size || module->ptx.size)
        return true;
    if (bundle->bitcode.len)
        return fail(failure, BAD_MODULE,
                    "the bundle holds only bitcode of LLVM %u, and this host has LLVM %d",
                    bundle->llvm_version, LLVM_VERSION);
    return fail(failure, BAD_MODULE, "the bundle holds no bitcode, SPIR-V or PTX");
}

bool bundle_unpack(struct span file, struct portable_module *module, struct failure *failure)
{
    *module = (struct portable_module){0};
    Xpud__Bundle *bundle = envelope_unpack(&format, file, failure);
    bool ok = bundle && take_forms(bundle, module, failure);
    message_free(bundle);
    return ok;
}
