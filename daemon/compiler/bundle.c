#include "daemon/compiler/bundle.h"

#include <limits.h>

#include "daemon/compiler/buffer.h"
#include "daemon/compiler/envelope.h"
#include "proto/compile.pb-c.h"
#include "proto/limits.h"

/* That of BACKEND_INPUT_PTX. Changing it costs every existing bundle its PTX. */
#define PTX_CONVENTION 1

/* A bundle has to fit in a ModuleSource, beside its path. */
#define MAX_BUNDLE_BYTES (LIMIT_MODULE_BYTES - 2 * PATH_MAX)

/* A new field that older readers can ignore needs no new version. */
static const struct envelope_format format = {"bundle", BUNDLE_MAGIC, 1, &xpud__bundle__descriptor};

bool bundle_pack(const struct blob *spirv, const struct blob *ptx, struct blob *out,
                 struct failure *failure)
{
    Xpud__Bundle bundle = XPUD__BUNDLE__INIT;
    bundle.spirv = (ProtobufCBinaryData){spirv->size, spirv->data};
    bundle.ptx = (ProtobufCBinaryData){ptx->size, ptx->data};
    bundle.ptx_convention = spirv->size && ptx->size ? PTX_CONVENTION : 0;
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
    bool usable = bundle->spirv.len == 0 || bundle->ptx_convention == PTX_CONVENTION;
    bool ok = blob_copy(bundle->spirv.data, bundle->spirv.len, spirv, failure) &&
              blob_copy(bundle->ptx.data, usable ? bundle->ptx.len : 0, ptx, failure);
    message_free(bundle);
    return ok && (spirv->size || ptx->size ||
                  fail(failure, BAD_MODULE, "the bundle holds neither SPIR-V nor PTX"));
}
