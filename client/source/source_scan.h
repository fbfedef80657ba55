/*
 * Reads as much of the C preprocessor's language as it takes to find the headers that a source may
 * include. Conditions are not evaluated, so it finds those of every branch.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns a copy with \n line ends and continued lines joined, or NULL if memory runs out. */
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
    struct token target; /* the macro's value, or what is included; never TOKEN_OTHER */
};

/*
 * Finds the next #include or #define that may name a header, and moves *cursor past it. The text
 * comes from source_scan_join_lines. Returns false at its end.
 */
bool source_scan_next_directive(const char **cursor, struct directive *directive);

/* Reads the NAME=VALUE of a -D option as a #define. Returns false if it cannot name a header. */
bool source_scan_parse_definition(const char *text, struct directive *directive);
