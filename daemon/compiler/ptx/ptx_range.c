#include "daemon/compiler/ptx/ptx_range.h"

#define ENTRY_START "\n.visible .entry "
#define DECLARATION "\t.param .align 8 .b8 xpud$range[32]"

void ptx_range_mark(struct span ptx, const Xpud__CompiledModule *signatures)
{
    for (size_t i = 0; i < signatures->n_kernels; i++)
        signatures->kernels[i]->takes_offset = false;
    while (ptx.size) {
        span_take_field(&ptx, ENTRY_START);
        Xpud__Kernel *kernel = signatures_find(signatures, span_take_field(&ptx, "("));
        struct span params = span_take_field(&ptx, ")");
        if (kernel)
            kernel->takes_offset = span_contains(params, DECLARATION);
    }
}
