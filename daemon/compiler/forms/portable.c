#include "daemon/compiler/forms/portable.h"

void portable_module_fini(struct portable_module *module)
{
    blob_fini(&module->bitcode);
    blob_fini(&module->spirv);
    blob_fini(&module->ptx);
    message_free(module->signatures);
    *module = (struct portable_module){0};
}
