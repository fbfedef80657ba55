#include "daemon/compiler/bundle.h"

#include <limits.h>

#include "daemon/code/buffer.h"
#include "daemon/compiler/envelope.h"
#include "daemon/compiler/ptx/ptx_state.h"
#include "daemon/tools/compile.pb-c.h"
#include "proto/limits.h"

enum {
    CONVENTION_PLAIN = 1,      /* no kernel has room for a range; only xpud 0.2.0 writes this */
    CONVENTION_WITH_RANGE = 2, /* kernels may have the range parameter of ptx_range.h */
    CONVENTION_WITH_STATE = 3, /* and before that, each has state.h's */
};

/* A bundle has to fit in a ModuleSource, beside its path. */
#define MAX_BUNDLE_BYTES (LIMIT_MODULE_BYTES - 2 * PATH_MAX)

/* A new field that older readers can ignore needs no new version. */
static const struct envelope_format format = {"bundle", BUNDLE_MAGIC, 1, &xpud__bundle__descriptor};

static uint32_t convention_of(struct span ptx)
{
    return ptx_state_is_passed(ptx) ? CONVENTION_WITH_STATE : CONVENTION_WITH_RANGE;
}

bool bundle_pack(const struct blob *spirv, const struct blob *ptx, struct blob *out,
                 struct failure *failure)
{
    Xpud__Bundle bundle = XPUD__BUNDLE__INIT;
    bundle.spirv = (ProtobufCBinaryData){spirv->size, spirv->data};
    bundle.ptx = (ProtobufCBinaryData){ptx->size, ptx->data};
    if (spirv->size && ptx->size)
        bundle.ptx_convention = convention_of(span_of(ptx->data, ptx->size));
    if (protobuf_c_message_get_packed_size(&bundle.base) > MAX_BUNDLE_BYTES)
        return fail(failure, LIMIT, "the bundle would be larger than the limit of %u bytes",
                    MAX_BUNDLE_BYTES);
    return envelope_pack(&format, &bundle.base, out, failure);
}

bool bundle_unpack(struct span file, struct blob *spirv, struct blob *ptx, struct failure *failure)
{
    *spirv = *ptx = (struct blob){0};
    Xpud__Bundle *bundle = envelope_unpack(&format, file, failure);
    if (!bundle)
        return false;
    bool usable = bundle->spirv.len == 0 || (bundle->ptx_convention >= CONVENTION_PLAIN &&
                                             bundle->ptx_convention <= CONVENTION_WITH_STATE);
    bool ok = blob_copy(bundle->spirv.data, bundle->spirv.len, spirv, failure) &&
              blob_copy(bundle->ptx.data, usable ? bundle->ptx.len : 0, ptx, failure);
    message_free(bundle);
    return ok && (spirv->size || ptx->size ||
                  fail(failure, BAD_MODULE, "the bundle holds neither SPIR-V nor PTX"));
}
