/*
 * Splits a source into the C preprocessor's directives and tokens, as far as it takes to find the
 * headers that the source may include. Conditions are not evaluated, so every branch is read.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Returns a copy with \n line ends, trigraphs replaced and continued lines joined, or NULL if
 * memory runs out. The functions below read such text.
 */
char *source_scan_join_lines(const char *text);

enum token_kind {
    TOKEN_END,    /* of the line */
    TOKEN_NAME,   /* an identifier */
    TOKEN_QUOTED, /* "text" */
    TOKEN_ANGLED, /* <text>, only where a header's name is expected */
    TOKEN_OTHER,
};

struct token {
    enum token_kind kind;
    bool follows_space;
    const char *text; /* with its quotes, and not terminated */
    size_t length;
};

/* Reads one token of a line and moves *cursor past it. At the line's end *cursor stays there. */
struct token source_scan_token(const char **cursor);

/* Does the same where a header's name may stand, in which a backslash or a comment is plain text.
 */
struct token source_scan_header_name(const char **cursor);

bool token_is(struct token token, const char *text);

enum directive_kind {
    DIRECTIVE_INCLUDE,
    DIRECTIVE_INCLUDE_NEXT,
    DIRECTIVE_DEFINE,
    DIRECTIVE_UNDEF,
    DIRECTIVE_CONDITION, /* #if or #elif */
};

struct directive {
    enum directive_kind kind;
    const char *operands; /* the rest of its line */
    size_t length;        /* of that */
};

/* Finds the next directive of those kinds, and moves *cursor past it. Returns false at the end. */
bool source_scan_next_directive(const char **cursor, struct directive *directive);
