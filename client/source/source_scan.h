/*
 * Reads as much of the C preprocessor's language as it takes to find the headers that a source may
 * include. Conditions are not evaluated, so it finds those of every branch.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A copy with no byte order mark, \n line ends and continued lines joined; NULL without memory. */
char *source_scan_join_lines(const char *text);

struct token {
    enum {
        TOKEN_OTHER,
        TOKEN_QUOTED, /* "text" */
        TOKEN_ANGLED, /* <text> */
        TOKEN_NAME,
    } kind;
    const char *text; /* without the quotes, and not terminated */
    size_t length;
};

struct directive {
    struct token macro;  /* what a #define defines; TOKEN_OTHER for an #include */
    struct token target; /* what it is defined as or what is included; never TOKEN_OTHER */
};

/* The next directive that may name a header, in joined lines. Moves *cursor past it. */
bool source_scan_next_directive(const char **cursor, struct directive *directive);

/* The same for the value of a -D option. */
bool source_scan_parse_definition(const char *text, struct directive *directive);
