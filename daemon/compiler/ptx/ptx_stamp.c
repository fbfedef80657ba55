#include "daemon/compiler/ptx/ptx_stamp.h"

#include "daemon/code/buffer.h"
#include "daemon/compiler/ptx/ptx_lexer.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "proto/limits.h"

#define PARAM ".param .align 8 .b8 xpud$start[32]"
#define PARAM_BYTES 32

/*
 * More blocks than a GPU runs at a time. It hands them out in rising order, so a block beyond these
 * starts only after one of them has ended, and has nothing to wait for.
 */
#define EARLY_BLOCKS "8192"

/* It uses only what every version of 64-bit PTX has. */
static const char prologue[] =
    "{"
    ".reg .pred xpud$p;"
    ".reg .b32 xpud$block, xpud$row, xpud$thread, xpud$part, xpud$count, xpud$looks;"
    ".reg .b64 xpud$stamp, xpud$notice, xpud$ticket, xpud$word;"

    /* Most blocks of a large grid leave at the first test, which is the cheapest. */
    "mov.u32 xpud$block, %ctaid.x;"
    "setp.ge.u32 xpud$p, xpud$block, " EARLY_BLOCKS ";"
    "@xpud$p bra.uni xpud$kernel;"
    "mov.u32 xpud$part, %ctaid.z;"
    "mov.u32 xpud$count, %nctaid.y;"
    "mov.u32 xpud$row, %ctaid.y;"
    "mad.lo.u32 xpud$part, xpud$part, xpud$count, xpud$row;"
    "mov.u32 xpud$count, %nctaid.x;"
    "mad.lo.u32 xpud$block, xpud$part, xpud$count, xpud$block;"
    "setp.ge.u32 xpud$p, xpud$block, " EARLY_BLOCKS ";"
    "ld.param.u64 xpud$stamp, [xpud$start];"
    "setp.eq.or.u64 xpud$p, xpud$stamp, 0, xpud$p;"
    "@xpud$p bra.uni xpud$kernel;"

    /* One thread acts for its block. */
    "mov.u32 xpud$thread, %tid.x;"
    "mov.u32 xpud$part, %tid.y;"
    "or.b32 xpud$thread, xpud$thread, xpud$part;"
    "mov.u32 xpud$part, %tid.z;"
    "or.b32 xpud$thread, xpud$thread, xpud$part;"
    "setp.ne.u32 xpud$p, xpud$thread, 0;"
    "@xpud$p bra xpud$join;"
    "ld.param.u64 xpud$notice, [xpud$start+16];"
    "ld.param.u64 xpud$ticket, [xpud$start+24];"
    "setp.eq.u32 xpud$p, xpud$block, 0;"
    "@xpud$p bra xpud$write;"

    /* The multiprocessor's cache may answer the first look. Writing the notice refreshes it. */
    "setp.eq.u64 xpud$p, xpud$notice, 0;"
    "@xpud$p bra xpud$join;"
    "ld.global.ca.u64 xpud$word, [xpud$notice];"
    "setp.eq.u64 xpud$p, xpud$word, xpud$ticket;"
    "@xpud$p bra xpud$join;"
    "mov.u32 xpud$looks, 1000;"
    "xpud$look: .pragma \"nounroll\";"
    "ld.volatile.global.u64 xpud$word, [xpud$notice];"
    "setp.eq.u64 xpud$p, xpud$word, xpud$ticket;"
    "@xpud$p bra xpud$notify;"
    "sub.u32 xpud$looks, xpud$looks, 1;"
    "setp.ne.u32 xpud$p, xpud$looks, 0;"
    "@xpud$p bra xpud$look;"

    "xpud$write:"
    "ld.param.u64 xpud$word, [xpud$start+8];"
    "st.volatile.global.u64 [xpud$stamp], xpud$word;"
    "setp.eq.u64 xpud$p, xpud$notice, 0;"
    "@xpud$p bra xpud$join;"
    "membar.sys;"
    "xpud$notify:"
    "st.volatile.global.u64 [xpud$notice], xpud$ticket;"

    "xpud$join:"
    "bar.sync 0;"
    "xpud$kernel:"
    "}";

struct stamp_rewriter {
    struct ptx_lexer lexer;
    const char *copied; /* the text before this is in `out` */
    struct buffer out;
};

static void insert_at(struct stamp_rewriter *rewriter, const char *place, const char *text)
{
    buffer_add(&rewriter->out, span_of(rewriter->copied, (size_t)(place - rewriter->copied)));
    buffer_add_text(&rewriter->out, text);
    rewriter->copied = place;
}

/* From after the kernel's name. Its list of parameters may be empty, or left out. */
static bool add_param(struct stamp_rewriter *rewriter)
{
    struct ptx_lexer *lexer = &rewriter->lexer;
    if (!ptx_accept(lexer, "(")) {
        insert_at(rewriter, lexer->token.start, "(" PARAM ")");
        return true;
    }
    const char *start = lexer->token.start;
    while (lexer->token.size && !span_equals(lexer->token, ")"))
        ptx_advance(lexer);
    struct span params = span_of(start, (size_t)(lexer->token.start - start));
    if (ptx_param_bytes(params) > LIMIT_ARG_BYTES - PARAM_BYTES)
        return false;
    insert_at(rewriter, lexer->token.start, params.size ? ", " PARAM : PARAM);
    return true;
}

/* From after the parameters. False for a kernel that is only declared here. */
static bool add_prologue(struct stamp_rewriter *rewriter)
{
    struct ptx_lexer *lexer = &rewriter->lexer;
    for (bool in_pragma = false; !span_equals(lexer->token, "{"); ptx_advance(lexer)) {
        bool ends = span_equals(lexer->token, ";");
        if (lexer->token.size == 0 || (ends && !in_pragma))
            return false;
        in_pragma = !ends && (in_pragma || span_equals(lexer->token, ".pragma"));
    }
    insert_at(rewriter, lexer->rest.start, prologue);
    return true;
}

bool ptx_stamp_add(struct blob *ptx, const Xpud__CompiledModule *signatures,
                   struct failure *failure)
{
    struct span text = span_of(ptx->data, ptx->size);
    struct stamp_rewriter rewriter = {.lexer = ptx_lexer_start(text), .copied = text.start};
    while (rewriter.lexer.token.size) {
        struct span name;
        if (!ptx_accept(&rewriter.lexer, ".entry")) {
            ptx_advance(&rewriter.lexer);
        } else if (ptx_accept_name(&rewriter.lexer, &name)) {
            Xpud__Kernel *kernel = signatures_find(signatures, name);
            if (kernel && add_param(&rewriter) && add_prologue(&rewriter))
                kernel->stamps_start = true;
        }
    }
    insert_at(&rewriter, text.start + text.size, "");
    blob_fini(ptx);
    return buffer_finish(&rewriter.out, ptx, failure);
}
