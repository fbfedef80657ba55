#include "client/source/source_macros.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

/* How many macros deep a __has_include is looked for. */
#define MAX_PROBE_DEPTH 16

static int compare_macros(const void *left, const void *right)
{
    struct token a = ((const struct macro *)left)->name;
    struct token b = ((const struct macro *)right)->name;
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return memcmp(a.text, b.text, a.length);
}

static struct macro *find_macro(const struct macro_table *table, struct token name)
{
    struct macro *const *found = tfind(&(struct macro){.name = name}, &table->tree, compare_macros);
    return found ? *found : NULL;
}

/* The name is copied, because an expansion may have pasted it together. */
static struct macro *find_or_add_macro(struct macro_table *table, struct token name,
                                       struct failure *failure)
{
    struct macro *macro = find_macro(table, name);
    if (macro)
        return macro;
    macro = calloc(1, sizeof *macro + name.length);
    if (macro) {
        name.text = memcpy(macro + 1, name.text, name.length);
        macro->name = name;
    }
    if (!macro || !tsearch(macro, &table->tree, compare_macros)) {
        free(macro);
        fail_no_memory(failure);
        return NULL;
    }
    macro->next = table->all;
    table->all = macro;
    return macro;
}

static void macro_free(void *data)
{
    struct macro *macro = data;
    while (macro->definitions) {
        struct macro_definition *next = macro->definitions->next;
        free(macro->definitions);
        macro->definitions = next;
    }
    free(macro);
}

void macro_table_fini(struct macro_table *table)
{
    tdestroy(table->tree, macro_free);
    *table = (struct macro_table){0};
}

bool token_is_probe(struct token token)
{
    return token_is(token, "__has_include") || token_is(token, "__has_include_next");
}

static bool has_probe(const struct macro_table *table, const char *body, bool through_macros)
{
    for (struct token token; (token = source_scan_token(&body)).kind != TOKEN_END;) {
        const struct macro *macro = through_macros ? find_macro(table, token) : NULL;
        if (token_is_probe(token) || (macro && macro->may_probe))
            return true;
    }
    return false;
}

/* Returns the text after a parameter list. */
static const char *skip_parameters(const char *text)
{
    struct token token;
    do
        token = source_scan_token(&text);
    while (token.kind != TOKEN_END && !token_is(token, ")"));
    return text;
}

static bool give_definition(struct macro_table *table, struct macro *macro, const char *parameters,
                            const char *body, struct failure *failure)
{
    struct macro_definition *definition = malloc(sizeof *definition);
    if (!definition)
        return fail_no_memory(failure);
    *definition = (struct macro_definition){macro->definitions, parameters, body};
    macro->definitions = definition;
    macro->definition_count++;
    macro->has_plain_definition |= !parameters;
    table->mentions_probe |= has_probe(table, body, false);
    table->probes_are_marked = false;
    table->has_changed |= macro->was_used || table->mentions_probe;
    return true;
}

static bool add_definition(struct macro_table *table, const char *text, bool is_option,
                           struct failure *failure)
{
    struct token name = source_scan_token(&text);
    if (name.kind != TOKEN_NAME)
        return true;
    struct macro *macro = find_or_add_macro(table, name, failure);
    if (!macro)
        return false;
    const char *parameters = *text == '(' ? text + 1 : NULL;
    const char *body = parameters ? skip_parameters(parameters) : text;
    if (is_option)
        body = *body == '=' ? body + 1 : "1";
    macro->is_from_option |= is_option;
    return give_definition(table, macro, parameters, body, failure);
}

bool macro_table_define(struct macro_table *table, const char *operands, struct failure *failure)
{
    return add_definition(table, operands, false, failure);
}

bool macro_table_undefine(struct macro_table *table, const char *operands, struct failure *failure)
{
    struct macro *macro = find_or_add_macro(table, source_scan_token(&operands), failure);
    if (!macro)
        return false;
    table->has_changed |= macro->was_used && macro->is_from_option && !macro->is_removed;
    macro->is_removed = true;
    return true;
}

bool macro_table_add_options(struct macro_table *table, const struct source_options *options,
                             struct failure *failure)
{
    static const char *const predefined[] = {
        "__OPENCL_VERSION__ 120",   "__OPENCL_VERSION__ 200",   "__OPENCL_VERSION__ 300",
        "__OPENCL_C_VERSION__ 110", "__OPENCL_C_VERSION__ 120", "__OPENCL_C_VERSION__ 200",
        "__OPENCL_C_VERSION__ 300", "CL_VERSION_1_0 100",       "CL_VERSION_1_1 110",
        "CL_VERSION_1_2 120",       "CL_VERSION_2_0 200",       "CL_VERSION_3_0 300",
    };
    bool ok = true;
    for (size_t i = 0; ok && i < LENGTH(predefined); i++)
        ok = macro_table_define(table, predefined[i], failure);
    const char *value;
    for (size_t cursor = 0; ok && (value = source_options_next(options, 'D', &cursor));)
        ok = add_definition(table, value, true, failure);
    for (size_t cursor = 0; ok && (value = source_options_next(options, 'U', &cursor));)
        ok = macro_table_undefine(table, value, failure);
    return ok;
}

/* The compiler defines the macro of each feature that the device has as 1. */
static bool may_be_feature(struct token name)
{
    static const char *const prefixes[] = {"cl_", "__opencl_c_", "__ENDIAN_", "__FAST_", "__SPIR"};
    for (size_t i = 0; i < LENGTH(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (name.length > length && memcmp(name.text, prefixes[i], length) == 0)
            return true;
    }
    return false;
}

struct macro *macro_table_use(struct macro_table *table, struct token name, struct failure *failure)
{
    struct macro *macro = find_or_add_macro(table, name, failure);
    if (macro && !macro->was_used && may_be_feature(name) &&
        !give_definition(table, macro, NULL, "1", failure))
        return NULL;
    if (macro)
        macro->was_used = true;
    return macro;
}

bool macro_table_take_change(struct macro_table *table)
{
    bool has_changed = table->has_changed;
    table->has_changed = false;
    return has_changed;
}

/* Returns whether it marked any macro that was not marked before. */
static bool mark_probes(struct macro_table *table)
{
    bool marked = false;
    for (struct macro *macro = table->all; macro; macro = macro->next) {
        const struct macro_definition *definition = macro->definitions;
        for (; definition && !macro->may_probe; definition = definition->next) {
            macro->may_probe = has_probe(table, definition->body, true);
            marked |= macro->may_probe;
        }
    }
    return marked;
}

bool macro_table_may_probe(struct macro_table *table, struct token token)
{
    if (token_is_probe(token))
        return true;
    if (!table->mentions_probe)
        return false;
    for (int depth = 0; !table->probes_are_marked && depth < MAX_PROBE_DEPTH; depth++)
        table->probes_are_marked = !mark_probes(table);
    table->probes_are_marked = true;
    const struct macro *macro = find_macro(table, token);
    return macro && macro->may_probe;
}
