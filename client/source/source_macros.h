/* Every definition that a source, its headers or its options give each macro, in any branch. */
#pragma once

#include "client/source/source_options.h"
#include "client/source/source_scan.h"

struct macro_definition {
    struct macro_definition *next;
    const char *parameters; /* the text after its "(", or NULL if it takes no arguments */
    const char *body;
};

struct macro {
    struct token name;
    struct macro *next; /* in the list of all */
    struct macro_definition *definitions;
    size_t definition_count;
    bool has_plain_definition; /* one that takes no arguments */
    bool is_from_option;
    bool is_removed; /* an #undef or a -U names it */
    bool was_used;   /* a search for headers has asked for it */
    bool may_probe;  /* expanding it may give __has_include */

    /* The rest belongs to source_expand.c. */
    size_t expanding_in; /* the number of the expansion that is now inside its body, or 0 */
    size_t chosen_in;    /* the number of the expansion for which `chosen` holds */
    const struct macro_definition *chosen;
};

/* A zeroed table is empty. It points into the texts and options that it is given. */
struct macro_table {
    void *tree; /* of struct macro, for tsearch */
    struct macro *all;
    bool mentions_probe;    /* some definition has __has_include in it */
    bool probes_are_marked; /* each macro's may_probe is up to date */
    bool has_changed;
    size_t expansion_count;
    size_t token_count; /* how many tokens the expansions have made or read */
};

void macro_table_fini(struct macro_table *table);

/* Adds the macros of -D and -U, and those of the compiler's own that could be part of a name. */
bool macro_table_add_options(struct macro_table *table, const struct source_options *options,
                             struct failure *failure);

/* These two take what follows #define or #undef. They ignore a line that makes no sense. */
bool macro_table_define(struct macro_table *table, const char *operands, struct failure *failure);
bool macro_table_undefine(struct macro_table *table, const char *operands, struct failure *failure);

/* Finds a macro for an expansion. One that nothing has defined yet is made, with no definition. */
struct macro *macro_table_use(struct macro_table *table, struct token name,
                              struct failure *failure);

/* Whether earlier expansions could now give something else. Asking resets the answer. */
bool macro_table_take_change(struct macro_table *table);

/* Whether a token is __has_include or __has_include_next. */
bool token_is_probe(struct token token);

/* Whether a token is one of those two, or a macro that may expand to one. */
bool macro_table_may_probe(struct macro_table *table, struct token token);
