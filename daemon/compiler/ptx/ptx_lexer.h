/*
 * Cuts PTX text, which may be anything, into tokens. A token is a name or number, a dot and a name,
 * a string, or any other single byte.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/failure.h"

struct ptx_type {
    const char *word;
    uint32_t size;
    Xpud__Type type;
    bool sign_unknown; /* compilers write .u32 for int and unsigned alike */
};

struct ptx_lexer {
    struct span token; /* empty at the end */
    struct span rest;
};

struct ptx_lexer ptx_lexer_start(struct span text);
void ptx_advance(struct ptx_lexer *lexer);

/* Each of these moves past the token if it is of that kind, and otherwise stays. */
bool ptx_accept(struct ptx_lexer *lexer, const char *token);
bool ptx_accept_name(struct ptx_lexer *lexer, struct span *name);
bool ptx_accept_number(struct ptx_lexer *lexer, uint32_t *number);
const struct ptx_type *ptx_accept_type(struct ptx_lexer *lexer);

/* Reports that the token is not what was `expected`. */
bool ptx_fail_syntax(struct ptx_lexer *lexer, const char *expected, struct failure *failure);
