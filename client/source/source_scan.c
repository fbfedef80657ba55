#include "client/source/source_scan.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\v\f"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Skips blanks and comments, up to the end of the line. */
static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, BLANKS);
        if (starts_with(text, "//"))
            return text + strcspn(text, "\r\n");
        if (!starts_with(text, "/*"))
            return text;
        const char *end = strstr(text + 2, "*/");
        text = end ? end + 2 : text + strlen(text);
    }
}

static size_t line_end_length(const char *text)
{
    if (text[0] == '\r')
        return text[1] == '\n' ? 2 : 1;
    return text[0] == '\n' ? 1 : 0;
}

/* Compilers allow blanks between the backslash and the end of the line. */
static size_t continuation_length(const char *text)
{
    if (text[0] != '\\')
        return 0;
    size_t before = 1 + strspn(text + 1, BLANKS);
    size_t line_end = line_end_length(text + before);
    return line_end ? before + line_end : 0;
}

char *source_scan_join_lines(const char *text)
{
    char *joined = malloc(strlen(text) + 1);
    if (!joined)
        return NULL;
    char *out = joined;
    for (const char *in = text; *in;) {
        if (continuation_length(in)) {
            in += continuation_length(in);
        } else if (line_end_length(in)) {
            in += line_end_length(in);
            *out++ = '\n';
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return joined;
}

/* A backslash escapes nothing in a header's name, and a comment cannot start there. */
static const char *read_token(const char *text, struct token *token)
{
    text = skip_blanks(text);
    *token = (struct token){.kind = TOKEN_OTHER, .text = text};
    if (*text == '"' || *text == '<') {
        size_t length = strcspn(text + 1, *text == '"' ? "\"\n" : ">\n");
        if (length == 0 || text[1 + length] == '\n' || text[1 + length] == '\0')
            return text;
        *token = (struct token){*text == '"' ? TOKEN_QUOTED : TOKEN_ANGLED, text + 1, length};
        return text + length + 2;
    }
    token->length = strspn(text, NAME_CHARACTERS);
    if (token->length > 0 && (*text < '0' || *text > '9'))
        token->kind = TOKEN_NAME;
    return text + token->length;
}

static bool is_name(const struct token *token, const char *name)
{
    return token->kind == TOKEN_NAME && token->length == strlen(name) &&
           starts_with(token->text, name);
}

/* A quote that is never closed, as in `#error don't`, ends with its line. */
static const char *skip_literal(const char *text)
{
    char quote = *text++;
    while (*text && *text != '\n' && *text != quote)
        text += text[0] == '\\' && text[1] && text[1] != '\n' ? 2 : 1;
    return *text == quote ? text + 1 : text;
}

static const char *skip_line(const char *text)
{
    for (text = skip_blanks(text); *text && *text != '\n'; text = skip_blanks(text))
        text = *text == '"' || *text == '\'' ? skip_literal(text) : text + 1;
    return *text ? text + 1 : text;
}

/*
 * Reads what a directive includes or defines. A bare file name counts as a quoted one, because a
 * macro can add the quotes, as in STRING(x.h).
 */
static const char *read_target(const char *text, struct token *token)
{
    text = read_token(text, token);
    while (token->kind == TOKEN_NAME && *skip_blanks(text) == '(')
        text = read_token(skip_blanks(text) + 1, token);
    size_t length = strspn(token->text, NAME_CHARACTERS "./-");
    bool is_bare = token->kind == TOKEN_NAME || token->kind == TOKEN_OTHER;
    if (is_bare && memchr(token->text, '.', length))
        *token = (struct token){TOKEN_QUOTED, token->text, length};
    return text;
}

/* Reads the directive after a #, and returns the position at which to continue. */
static const char *read_directive(const char *text, struct directive *directive)
{
    struct token keyword;
    text = read_token(text, &keyword);
    if (is_name(&keyword, "include"))
        return read_target(text, &directive->target);
    if (is_name(&keyword, "define")) {
        text = read_token(text, &directive->macro);
        /* A macro's value is ordinary tokens, so the line is skipped as such. */
        if (directive->macro.kind == TOKEN_NAME)
            read_target(text, &directive->target);
    }
    return text;
}

bool source_scan_next_directive(const char **cursor, struct directive *directive)
{
    *directive = (struct directive){0};
    while (**cursor && directive->target.kind == TOKEN_OTHER) {
        *directive = (struct directive){0};
        const char *text = skip_blanks(*cursor);
        if (*text == '#')
            text = read_directive(text + 1, directive);
        *cursor = skip_line(text);
    }
    return directive->target.kind != TOKEN_OTHER;
}

bool source_scan_parse_definition(const char *text, struct directive *directive)
{
    text = read_token(text, &directive->macro);
    if (directive->macro.kind != TOKEN_NAME || *text != '=')
        return false;
    read_target(text + 1, &directive->target);
    return directive->target.kind != TOKEN_OTHER;
}
