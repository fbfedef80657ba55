#include "daemon/compiler/ptx/ptx_reader.h"

#include <stdio.h>

#include "daemon/compiler/ptx/ptx_lexer.h"
#include "proto/base/util.h"
#include "proto/job/type.h"
#include "proto/limits.h"

struct declaration {
    const struct ptx_type *type;
    bool is_pointer;
    struct span name;
    uint32_t length;    /* of an array, or 0 */
    uint32_t alignment; /* of what a pointer points to, and otherwise its own; or 0 */
};

static bool read_qualifier(struct ptx_lexer *lexer, struct declaration *declaration,
                           struct failure *failure)
{
    static const char *const unsupported[] = {".texref", ".samplerref", ".surfref",
                                              ".shared", ".const",      ".local"};
    for (size_t i = 0; i < LENGTH(unsupported); i++) {
        if (ptx_accept(lexer, unsupported[i]))
            return fail(failure, UNSUPPORTED, "a %s parameter is not supported", unsupported[i]);
    }
    if (ptx_accept(lexer, ".align"))
        return ptx_accept_number(lexer, &declaration->alignment) ||
               ptx_fail_syntax(lexer, "an alignment", failure);
    if (ptx_accept(lexer, ".ptr") || ptx_accept(lexer, ".global")) {
        declaration->is_pointer = true;
        return true;
    }
    declaration->type = ptx_accept_type(lexer);
    return declaration->type || ptx_fail_syntax(lexer, "a parameter's type", failure);
}

static bool read_declaration(struct ptx_lexer *lexer, struct declaration *declaration,
                             struct failure *failure)
{
    *declaration = (struct declaration){0};
    if (!ptx_accept(lexer, ".param")) {
        ptx_fail_syntax(lexer, ".param", failure);
        return false;
    }
    while (span_starts(lexer->token, ".")) {
        if (!read_qualifier(lexer, declaration, failure))
            return false;
    }
    if (!declaration->type || !ptx_accept_name(lexer, &declaration->name)) {
        ptx_fail_syntax(lexer, "a parameter's type and name", failure);
        return false;
    }
    if (ptx_accept(lexer, "[") && !(ptx_accept_number(lexer, &declaration->length) &&
                                    declaration->length > 0 && ptx_accept(lexer, "]")))
        return ptx_fail_syntax(lexer, "an array's length", failure);
    return true;
}

static bool add_param(Xpud__Kernel *kernel, const struct declaration *declaration,
                      struct failure *failure)
{
    const struct ptx_type *type = declaration->type;
    Xpud__Param param = XPUD__PARAM__INIT;
    char type_name[32];
    param.lanes = 1;
    param.size = type->size;
    if (declaration->length) {
        param.size *= MIN(declaration->length, LIMIT_ARG_BYTES + 1);
        snprintf(type_name, sizeof type_name, "%s[%u]", type->word, declaration->length);
    } else if (declaration->is_pointer && type->size == sizeof(uint64_t)) {
        param.kind = XPUD__ARG_KIND__ARG_POINTER;
        snprintf(type_name, sizeof type_name, "void*");
    } else {
        if (type->size == sizeof(uint64_t) && type->type != XPUD__TYPE__TYPE_F64)
            param.kind = XPUD__ARG_KIND__ARG_WORD;
        param.type = type->type;
        param.sign_unknown = type->sign_unknown;
        snprintf(type_name, sizeof type_name, "%s", type->word);
    }
    return signature_add_param(kernel, &param, declaration->name, span_of_text(type_name), failure);
}

static bool read_params(struct ptx_lexer *lexer, Xpud__Kernel *kernel, struct failure *failure)
{
    if (!ptx_accept(lexer, "(") || ptx_accept(lexer, ")"))
        return true;
    do {
        struct declaration declaration;
        if (!read_declaration(lexer, &declaration, failure)) {
            failure_prefix(failure, "kernel %.1000s", kernel->name);
            return false;
        }
        if (!add_param(kernel, &declaration, failure))
            return false;
    } while (ptx_accept(lexer, ","));
    return ptx_accept(lexer, ")") || ptx_fail_syntax(lexer, "the end of a parameter list", failure);
}

static bool read_required_group(struct ptx_lexer *lexer, Xpud__Kernel *kernel,
                                struct failure *failure)
{
    uint32_t size[3] = {1, 1, 1};
    size_t count = 0;
    do {
        if (!ptx_accept_number(lexer, &size[count++]))
            return ptx_fail_syntax(lexer, "a number after .reqntid", failure);
    } while (count < LENGTH(size) && ptx_accept(lexer, ","));
    return signature_require_group(kernel, size, failure);
}

/* Compilers declare a kernel ahead of its definition when its address is taken. */
static bool is_only_declared(struct ptx_lexer lexer)
{
    while (lexer.token.size && !span_equals(lexer.token, "{") && !span_equals(lexer.token, ";") &&
           !span_equals(lexer.token, ".pragma"))
        ptx_advance(&lexer);
    return span_equals(lexer.token, ";");
}

/* From after ".entry" to the brace that opens the body. */
static bool read_entry(struct ptx_lexer *lexer, Xpud__CompiledModule *list, struct failure *failure)
{
    struct span name;
    if (!ptx_accept_name(lexer, &name))
        return ptx_fail_syntax(lexer, "a kernel's name", failure);
    if (is_only_declared(*lexer)) {
        while (!ptx_accept(lexer, ";"))
            ptx_advance(lexer);
        return true;
    }
    Xpud__Kernel *kernel = signatures_add_kernel(list, name, failure);
    if (!kernel || !read_params(lexer, kernel, failure))
        return false;
    while (!span_equals(lexer->token, "{")) {
        if (lexer->token.size == 0)
            return ptx_fail_syntax(lexer, "a kernel's body", failure);
        if (!ptx_accept(lexer, ".reqntid"))
            ptx_advance(lexer);
        else if (!read_required_group(lexer, kernel, failure))
            return false;
    }
    return true;
}

bool ptx_detect(struct span text)
{
    return span_equals(ptx_lexer_start(text).token, ".version");
}

bool ptx_read(struct span text, Xpud__CompiledModule *list, struct failure *failure)
{
    struct ptx_lexer lexer = ptx_lexer_start(text);
    uint32_t address_bits = 32;
    size_t depth = 0;
    bool prints = false;
    while (lexer.token.size) {
        if (ptx_accept(&lexer, "{")) {
            depth++;
        } else if (ptx_accept(&lexer, "}")) {
            if (depth-- == 0)
                return fail(failure, BAD_MODULE, "the PTX has a '}' too many");
        } else if (ptx_accept(&lexer, ".address_size")) {
            ptx_accept_number(&lexer, &address_bits);
        } else if (depth > 0 && ptx_accept(&lexer, "vprintf")) {
            prints = true;
        } else if (depth > 0 || !ptx_accept(&lexer, ".entry")) {
            ptx_advance(&lexer);
        } else if (!read_entry(&lexer, list, failure)) {
            return false;
        }
    }
    if (depth > 0)
        return ptx_fail_syntax(&lexer, "a closing '}'", failure);
    for (size_t i = 0; i < list->n_kernels; i++)
        list->kernels[i]->prints = prints;
    return signatures_check(list, failure) &&
           (address_bits == 64 ||
            fail(failure, BAD_MODULE, "it is 32-bit PTX: it needs .address_size 64"));
}
