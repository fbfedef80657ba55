#include "daemon/compiler/ptx/ptx_range.h"

#include "daemon/code/buffer.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "proto/limits.h"

#define DECLARATION "\t.param .align 8 .b8 " PTX_RANGE_NAME "[32]"
#define LOAD ", [" PTX_RANGE_NAME

#define ENTRY_START "\n.visible .entry "
#define ENTRY_END "\n}\n"

struct ptx_entry {
    struct span before; /* other functions, and variables */
    struct span name;   /* empty after the last entry */
    struct span params; /* without the brackets */
    struct span body;
};

static struct ptx_entry take_entry(struct span *ptx)
{
    struct ptx_entry entry;
    entry.before = span_take_field(ptx, ENTRY_START);
    entry.name = span_take_field(ptx, "(");
    entry.params = span_take_field(ptx, ")");
    entry.body = span_take_until(ptx, ENTRY_END);
    return entry;
}

static void add_with_zeros(struct buffer *out, struct span code)
{
    while (code.size) {
        struct span line = span_take_until(&code, "\n");
        if (span_contains(line, LOAD)) {
            span_take_until(&line, "%");
            struct span target = span_take_until(&line, LOAD);
            buffer_printf(out, "\tmov.u64 %.*s, 0;", SPAN_ARGS(target));
        } else {
            buffer_add(out, line);
        }
        buffer_add(out, span_take(&code, 1));
    }
}

/* The limit on a launch's arguments is CUDA's own. */
static bool has_room(struct span params)
{
    return ptx_param_bytes(params) <= LIMIT_ARG_BYTES - PTX_RANGE_WORDS * sizeof(uint64_t);
}

static void add_entry(struct buffer *out, const struct ptx_entry *entry)
{
    buffer_printf(out, ENTRY_START "%.*s(", SPAN_ARGS(entry->name));
    if (!has_room(entry->params)) {
        buffer_printf(out, "%.*s)", SPAN_ARGS(entry->params));
        add_with_zeros(out, entry->body);
        return;
    }
    struct span params = entry->params;
    if (params.size)
        buffer_printf(out, "%.*s,", (int)params.size - 1, params.start); /* before the newline */
    buffer_add_text(out, "\n" DECLARATION "\n)");
    buffer_add(out, entry->body);
}

bool ptx_range_declare(struct span ptx, struct blob *out, struct failure *failure)
{
    struct buffer text = {0};
    while (ptx.size) {
        struct ptx_entry entry = take_entry(&ptx);
        buffer_add(&text, entry.before);
        if (entry.name.size)
            add_entry(&text, &entry);
    }
    return buffer_finish(&text, out, failure);
}

void ptx_range_mark(struct span ptx, const Xpud__CompiledModule *signatures)
{
    for (size_t i = 0; i < signatures->n_kernels; i++)
        signatures->kernels[i]->takes_offset = false;
    while (ptx.size) {
        struct ptx_entry entry = take_entry(&ptx);
        Xpud__Kernel *kernel = signatures_find(signatures, entry.name);
        if (kernel)
            kernel->takes_offset = span_contains(entry.params, DECLARATION);
    }
}
