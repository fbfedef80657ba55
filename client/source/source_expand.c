/*
 * An expansion works on a list of tokens. A macro's name at its front is replaced with the macro's
 * body, and a marker after the body says where the macro may be expanded again. What a compiler
 * would refuse, such as a wrong number of arguments, gives some tokens here too, which do no harm.
 */
#include "client/source/source_expand.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

/* The limits of one expansion. */
#define MAX_TOKENS 16384
#define MAX_TEXT_BYTES (256 << 10)
#define MAX_CHOICES 256
#define MAX_DEPTH 64 /* of calls in the arguments of calls */

struct token_node {
    struct token token;
    struct token_node *next;
    struct macro *ends;  /* it is no token, but the marker at the end of this macro's body */
    bool is_never_macro; /* it was met inside the expansion of the macro that it names */
};

struct token_list {
    struct token_node *first;
    struct token_node *last;
};

/* Which of a macro's meanings an expansion takes. */
struct choice {
    size_t taken;
    size_t count;
};

struct expansion {
    struct macro_table *table;
    const char *path;
    struct failure *failure;
    bool has_failed;
    size_t depth;
    size_t token_count;
    size_t text_size;
    size_t choice_count; /* how many of the choices this expansion has come to */
    size_t choices_set;  /* how many of them the previous expansions have set */
    struct choice choices[MAX_CHOICES];
    struct token_node tokens[MAX_TOKENS];
    char text[MAX_TEXT_BYTES];
};

/* One use of a macro. `arguments` runs from after its "(" up to and including its ")". */
struct macro_call {
    const struct macro_definition *definition;
    const struct token_node *arguments;
};

static struct token_list expand(struct expansion *expansion, struct token_node *pending);

/* ---- Tokens and their text ---- */

static bool check_room(struct expansion *expansion, bool has_room)
{
    if (!has_room && !expansion->has_failed)
        fail(expansion->failure, LIMIT,
             "the macros in a header's name are over the limit of %d tokens, %d KiB, %d macros "
             "or %d nested calls",
             MAX_TOKENS, MAX_TEXT_BYTES >> 10, MAX_CHOICES, MAX_DEPTH);
    expansion->has_failed |= !has_room;
    return !expansion->has_failed;
}

static void append(struct expansion *expansion, struct token_list *list, struct token_node node)
{
    if (!check_room(expansion, expansion->token_count < MAX_TOKENS))
        return;
    struct token_node *copy = &expansion->tokens[expansion->token_count++];
    *copy = node;
    copy->next = NULL;
    *(list->last ? &list->last->next : &list->first) = copy;
    list->last = copy;
}

static void add_text(struct expansion *expansion, const char *text, size_t length)
{
    if (!check_room(expansion, length <= MAX_TEXT_BYTES - expansion->text_size))
        return;
    memcpy(expansion->text + expansion->text_size, text, length);
    expansion->text_size += length;
}

/* Makes a token of the text that was added from `start` on. */
static struct token end_text(struct expansion *expansion, size_t start)
{
    add_text(expansion, "", 1);
    const char *cursor = expansion->has_failed ? "" : expansion->text + start;
    size_t length = strlen(cursor);
    struct token token = source_scan_token(&cursor);
    if (token.length != length)
        token = (struct token){TOKEN_OTHER, false, expansion->text + start, length};
    return token;
}

/* Reads the next token of a text, where `before` has the two that came before it. */
static struct token read_token(struct expansion *expansion, const char **cursor,
                               const struct token before[2])
{
    expansion->table->token_count++;
    bool expects_name = token_is_probe(before[0]) && token_is(before[1], "(");
    return expects_name ? source_scan_header_name(cursor) : source_scan_token(cursor);
}

static struct token_list read_text(struct expansion *expansion, const char *text, const char *end)
{
    struct token_list list = {0};
    struct token before[2] = {{0}};
    while ((!end || text < end) && !expansion->has_failed) {
        struct token token = read_token(expansion, &text, before);
        if (token.kind == TOKEN_END)
            break;
        append(expansion, &list, (struct token_node){.token = token});
        before[0] = before[1];
        before[1] = token;
    }
    return list;
}

static bool node_is(const struct token_node *node, const char *text)
{
    return node && token_is(node->token, text);
}

static struct token stringify(struct expansion *expansion, const struct token_node *first)
{
    size_t start = expansion->text_size;
    add_text(expansion, "\"", 1);
    for (const struct token_node *node = first; node; node = node->next) {
        const struct token *token = &node->token;
        bool is_literal = token->length && strchr("\"'", token->text[0]);
        add_text(expansion, " ", node != first && token->follows_space);
        for (size_t i = 0; i < token->length; i++) {
            add_text(expansion, "\\", is_literal && strchr("\"\\", token->text[i]));
            add_text(expansion, token->text + i, 1);
        }
    }
    add_text(expansion, "\"", 1);
    return end_text(expansion, start);
}

static void paste(struct expansion *expansion, struct token_node *left, struct token right)
{
    size_t start = expansion->text_size;
    bool follows_space = left->token.follows_space;
    add_text(expansion, left->token.text, left->token.length);
    add_text(expansion, right.text, right.length);
    left->token = end_text(expansion, start);
    left->token.follows_space = follows_space;
    left->is_never_macro = false;
}

/* ---- Arguments ---- */

static int change_of_depth(struct token token)
{
    return token_is(token, "(") - token_is(token, ")");
}

static bool is_same_name(struct token a, struct token b)
{
    return a.kind == TOKEN_NAME && a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

/* Returns the position of the parameter that a token names, or -1. */
static int find_parameter(struct expansion *expansion, const char *parameters, struct token name,
                          bool *is_variadic)
{
    int position = 0;
    int found = -1;
    struct token token = {.kind = parameters && name.kind == TOKEN_NAME ? TOKEN_OTHER : TOKEN_END};
    *is_variadic = false;
    while (token.kind != TOKEN_END && !token_is(token, ")")) {
        expansion->table->token_count++;
        token = source_scan_token(&parameters);
        position += token_is(token, ",");
        if (is_same_name(token, name) || (token_is(token, "...") && token_is(name, "__VA_ARGS__")))
            found = position;
        *is_variadic |= token_is(token, "...") && found == position;
    }
    return found;
}

/* If `name` is a parameter, this copies its argument and returns true. */
static bool find_argument(struct expansion *expansion, const struct macro_call *call,
                          struct token name, struct token_list *argument)
{
    bool is_variadic;
    int wanted = find_parameter(expansion, call->definition->parameters, name, &is_variadic);
    int position = 0;
    int depth = 0;
    *argument = (struct token_list){0};
    for (const struct token_node *node = call->arguments; wanted >= 0 && node && node->next;
         node = node->next) {
        expansion->table->token_count++;
        depth += change_of_depth(node->token);
        if (depth == 0 && node_is(node, ",") && !(is_variadic && position == wanted))
            position++;
        else if (position == wanted)
            append(expansion, argument, *node);
    }
    return wanted >= 0;
}

/* Takes a call's arguments from the front of `*pending`. Returns NULL if there is no "(". */
static const struct token_node *take_arguments(struct expansion *expansion,
                                               struct token_node **pending)
{
    struct token_node *node = *pending;
    while (node && node->ends)
        node = node->next;
    if (!node_is(node, "("))
        return NULL;
    struct token_list arguments = {0};
    int depth = 0;
    for (node = *pending; node && (depth > 0 || !arguments.first); node = node->next) {
        if (node->ends) {
            node->ends->expanding_in = 0;
            continue;
        }
        depth += change_of_depth(node->token);
        append(expansion, &arguments, *node);
    }
    *pending = node;
    return arguments.first && arguments.first->next ? arguments.first->next : arguments.first;
}

/* ---- Bodies ---- */

static bool is_paste(const struct token_node *node)
{
    return node_is(node, "##") || node_is(node, "%:%:");
}

/* Leaves the content of each __VA_OPT__(...) in place if there are variable arguments. */
static struct token_list resolve_options(struct expansion *expansion, const struct macro_call *call,
                                         const struct token_node *node)
{
    const struct token name = {TOKEN_NAME, false, "__VA_ARGS__", strlen("__VA_ARGS__")};
    struct token_list body = {0};
    struct token_list rest = {0};
    for (int depth = 0; node; node = node->next) {
        if (depth == 0 && node_is(node, "__VA_OPT__") && node_is(node->next, "(")) {
            find_argument(expansion, call, name, &rest);
            rest = expand(expansion, rest.first);
            node = node->next;
            depth = 1;
            continue;
        }
        bool is_optional = depth > 0;
        depth += is_optional ? change_of_depth(node->token) : 0;
        if (!is_optional || (depth > 0 && rest.first))
            append(expansion, &body, *node);
    }
    return body;
}

/* Gives what the token `*node` of a body stands for. For # it moves `*node` to the parameter. */
static struct token_list replace(struct expansion *expansion, const struct macro_call *call,
                                 const struct token_node **node, bool is_pasted)
{
    struct token_list list = {0};
    struct token_list argument;
    const struct token_node *next = (*node)->next;
    if ((node_is(*node, "#") || node_is(*node, "%:")) && next &&
        find_argument(expansion, call, next->token, &argument)) {
        struct token text = stringify(expansion, argument.first);
        append(expansion, &list, (struct token_node){.token = text});
        *node = next;
    } else if (find_argument(expansion, call, (*node)->token, &argument)) {
        list = is_pasted || is_paste(next) ? argument : expand(expansion, argument.first);
    } else {
        append(expansion, &list, **node);
    }
    return list;
}

/* GNU C takes the comma out of ", ## __VA_ARGS__" if there are no arguments, and pastes nothing. */
static bool is_optional_comma(const struct token_node *node)
{
    return node_is(node, ",") && is_paste(node->next) && node->next->next;
}

/* Gives the body with its arguments in place, and the marker of its end. */
static struct token_list substitute(struct expansion *expansion, const struct macro_call *call)
{
    struct token_list body = read_text(expansion, call->definition->body, NULL);
    struct token_list out = {0};
    struct token_node *operand = NULL; /* what a ## would add to; NULL if that was empty */
    bool is_pasted = false;
    bool owes_space = false;
    body = resolve_options(expansion, call, body.first);
    for (const struct token_node *node = body.first; node; node = node->next) {
        if (is_paste(node)) {
            is_pasted = true;
            continue;
        }
        owes_space |= !is_pasted && node != body.first && node->token.follows_space;
        const struct token_node *comma = is_optional_comma(node) ? node : NULL;
        node = comma ? node->next->next : node;
        const struct token_node *part = replace(expansion, call, &node, is_pasted || comma).first;
        if (comma && part)
            append(expansion, &out, *comma);
        if (!is_pasted)
            operand = NULL;
        for (bool is_first = true; part; part = part->next, is_first = false) {
            struct token_node copy = *part;
            copy.token.follows_space = is_first && !comma ? owes_space : copy.token.follows_space;
            if (is_first && operand)
                paste(expansion, operand, copy.token);
            else
                append(expansion, &out, copy);
            operand = out.last;
            owes_space = false;
        }
        is_pasted = false;
    }
    append(expansion, &out, (struct token_node){.token.follows_space = owes_space});
    return out;
}

/* ---- Macros ---- */

/*
 * A macro may be undefined at the directive, unless an option defines it for good. That is not
 * tried if all its definitions take arguments, because only a name with parentheses could come of
 * it.
 */
static bool may_be_undefined(const struct macro *macro)
{
    return macro->has_plain_definition && (!macro->is_from_option || macro->is_removed);
}

/* Returns the definition that this expansion takes for a macro, or NULL for none. */
static const struct macro_definition *choose(struct expansion *expansion, struct macro *macro)
{
    if (macro->chosen_in == expansion->table->expansion_count)
        return macro->chosen;
    size_t count = macro->definition_count + may_be_undefined(macro);
    size_t taken = 0;
    if (count > 1 && check_room(expansion, expansion->choice_count < MAX_CHOICES)) {
        struct choice *choice = &expansion->choices[expansion->choice_count++];
        if (expansion->choice_count > expansion->choices_set)
            *choice = (struct choice){0, count};
        taken = choice->taken;
    }
    macro->chosen_in = expansion->table->expansion_count;
    macro->chosen = macro->definitions;
    for (expansion->table->token_count += taken; taken > 0 && macro->chosen; taken--)
        macro->chosen = macro->chosen->next;
    return macro->chosen;
}

/* Sets the choices for the next expansion. Returns false once all have been tried. */
static bool advance_choices(struct expansion *expansion)
{
    for (size_t count = expansion->choice_count; count > 0; count--) {
        struct choice *choice = &expansion->choices[count - 1];
        expansion->choices_set = count;
        if (++choice->taken < choice->count)
            return true;
    }
    return false;
}

/* If `name` is a macro, this puts its expansion at the front of `*pending` and returns true. */
static bool replace_macro(struct expansion *expansion, struct token_node *name,
                          struct token_node **pending)
{
    if (name->token.kind != TOKEN_NAME || name->is_never_macro || token_is_probe(name->token))
        return false;
    size_t current = expansion->table->expansion_count;
    struct macro *macro = macro_table_use(expansion->table, name->token, expansion->failure);
    expansion->has_failed |= !macro;
    name->is_never_macro = !macro || macro->expanding_in == current;
    struct macro_call call = {name->is_never_macro ? NULL : choose(expansion, macro), NULL};
    if (call.definition && call.definition->parameters)
        call.arguments = take_arguments(expansion, pending);
    if (!call.definition || (call.definition->parameters && !call.arguments))
        return false;

    struct token_list body = substitute(expansion, &call);
    if (expansion->has_failed)
        return true;
    macro->expanding_in = current;
    body.first->token.follows_space = name->token.follows_space;
    body.last->ends = macro;
    body.last->next = *pending;
    *pending = body.first;
    return true;
}

static void replace_file_name(struct expansion *expansion, struct token *token)
{
    if (!token_is(*token, "__FILE__") && !token_is(*token, "__FILE_NAME__"))
        return;
    const char *path = token_is(*token, "__FILE__") ? expansion->path : basename(expansion->path);
    const struct token_node text = {.token = {TOKEN_OTHER, false, path, strlen(path)}};
    *token = stringify(expansion, &text);
}

static struct token_list expand(struct expansion *expansion, struct token_node *pending)
{
    struct token_list out = {0};
    check_room(expansion, expansion->depth++ <= MAX_DEPTH);
    while (pending && !expansion->has_failed) {
        struct token_node *node = pending;
        pending = node->next;
        if (node->ends) {
            /* The space before an empty body or argument goes to the next token. */
            node->ends->expanding_in = 0;
            if (pending)
                pending->token.follows_space |= node->token.follows_space;
        } else if (!replace_macro(expansion, node, &pending)) {
            replace_file_name(expansion, &node->token);
            append(expansion, &out, *node);
        }
    }
    expansion->depth--;
    return out;
}

/* ---- Directives ---- */

/* What is expanded, and who is told of the names. */
struct name_request {
    const char *text;
    const char *end; /* NULL for the end of the line */
    enum directive_kind kind;
    header_name_fn *found;
    void *data;
};

/* Reports the name that starts at `node`, if one does. */
static bool report_name(struct expansion *expansion, const struct name_request *request,
                        const struct token_node *node, bool is_next)
{
    struct header_name name = {.is_next = is_next};
    if (node && (node->token.kind == TOKEN_QUOTED || node->token.kind == TOKEN_ANGLED)) {
        name.text = node->token.text + 1;
        name.length = node->token.length - 2;
        name.is_quoted = node->token.kind == TOKEN_QUOTED;
    } else if (node_is(node, "<")) {
        size_t start = expansion->text_size;
        while ((node = node->next)) {
            add_text(expansion, " ", node->token.follows_space);
            if (node_is(node, ">"))
                break;
            add_text(expansion, node->token.text, node->token.length);
        }
        name.text = expansion->text + start;
        name.length = expansion->text_size - start;
    }
    return !expansion->has_failed &&
           (!node || !name.text || request->found(request->data, &name, expansion->failure));
}

static bool expand_once(struct expansion *expansion, const struct name_request *request)
{
    struct macro_table *table = expansion->table;
    table->expansion_count++;
    expansion->token_count = expansion->text_size = expansion->choice_count = 0;
    struct token_list out =
        expand(expansion, read_text(expansion, request->text, request->end).first);
    table->token_count += expansion->token_count + expansion->text_size;
    if (expansion->has_failed)
        return false;
    if (table->expansion_count > LIMIT_NAME_EXPANSIONS || table->token_count > LIMIT_NAME_TOKENS)
        return fail(expansion->failure, LIMIT,
                    "its macros can build headers' names in too many ways: the limit is %d "
                    "expansions, of %d tokens together",
                    LIMIT_NAME_EXPANSIONS, LIMIT_NAME_TOKENS);
    if (request->kind != DIRECTIVE_CONDITION)
        return report_name(expansion, request, out.first, request->kind == DIRECTIVE_INCLUDE_NEXT);
    for (const struct token_node *node = out.first; node; node = node->next) {
        if (token_is_probe(node->token) && node_is(node->next, "(") &&
            !report_name(expansion, request, node->next->next, node_is(node, "__has_include_next")))
            return false;
    }
    return true;
}

static bool expand_every_way(struct macro_table *table, const struct name_request *request,
                             const char *path, struct failure *failure)
{
    struct expansion *expansion = malloc(sizeof *expansion);
    if (!expansion)
        return fail_no_memory(failure);
    memset(expansion, 0, offsetof(struct expansion, choices));
    expansion->table = table;
    expansion->path = path;
    expansion->failure = failure;
    bool ok;
    do
        ok = expand_once(expansion, request);
    while (ok && advance_choices(expansion));
    free(expansion);
    return ok;
}

/* Returns the position after the arguments that `text` starts with, if it does. */
static const char *skip_arguments(const char *text, bool starts_with_name)
{
    const char *cursor = text;
    if (!token_is(source_scan_token(&cursor), "("))
        return text;
    struct token token = (starts_with_name ? source_scan_header_name : source_scan_token)(&cursor);
    for (int depth = 1; token.kind != TOKEN_END; token = source_scan_token(&cursor)) {
        depth += change_of_depth(token);
        if (depth == 0)
            break;
    }
    return cursor;
}

bool source_expand(struct macro_table *table, struct directive directive, const char *path,
                   header_name_fn *found, void *data, struct failure *failure)
{
    struct name_request request = {directive.operands, NULL, directive.kind, found, data};
    if (directive.kind != DIRECTIVE_CONDITION)
        return expand_every_way(table, &request, path, failure);

    /* A condition may have many macros, so only those that can lead to a header are expanded. */
    const char *cursor = directive.operands;
    for (struct token token; (token = source_scan_token(&cursor)).kind != TOKEN_END;) {
        if (!macro_table_may_probe(table, token))
            continue;
        request.text = token.text;
        request.end = cursor = skip_arguments(cursor, token_is_probe(token));
        if (!expand_every_way(table, &request, path, failure))
            return false;
    }
    return true;
}
