#include "client/source/source_scan.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

#define BLANKS " \t\v\f"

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

static void replace_trigraphs(char *text)
{
    static const char from[] = "=/'()!<>-";
    static const char to[] = "#\\^[]|{}~";
    char *out = strstr(text, "??");
    if (!out)
        return;
    for (const char *in = out; *in; in++) {
        const char *last = starts_with(in, "??") && in[2] ? strchr(from, in[2]) : NULL;
        *out++ = *(last ? &to[last - from] : in);
        in += last ? 2 : 0;
    }
    *out = '\0';
}

char *source_scan_join_lines(const char *text)
{
    char *joined = strdup(text);
    if (!joined)
        return NULL;
    replace_trigraphs(joined);
    char *out = joined;
    for (const char *in = joined; *in;) {
        if (continuation_length(in)) {
            in += continuation_length(in);
        } else if (line_end_length(in)) {
            in += line_end_length(in);
            *out++ = '\n';
        } else {
            size_t length = 1 + strcspn(in + 1, "\\\r");
            out = (char *)memmove(out, in, length) + length;
            in += length;
        }
    }
    *out = '\0';
    return joined;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '$' || (unsigned char)c >= 0x80;
}

/* A quote that is never closed, as in `#error don't`, ends with its line. */
static const char *skip_literal(const char *text)
{
    char quote = *text++;
    while (*text && *text != '\n' && *text != quote)
        text += text[0] == '\\' && text[1] && text[1] != '\n' ? 2 : 1;
    return *text == quote ? text + 1 : text;
}

/* To the preprocessor, 1.h and 2e+x are numbers, so no macro is looked for in them. */
static const char *skip_number(const char *text)
{
    for (text++; is_name_character(*text) || *text == '.' || *text == '+' || *text == '-'; text++) {
        if ((*text == '+' || *text == '-') && !strchr("eEpP", text[-1]))
            break;
    }
    return text;
}

static const char *skip_token(const char *text)
{
    static const char *const punctuators[] = {"...", "##", "%:%:", "%:"};
    if (*text == '"' || *text == '\'')
        return skip_literal(text);
    if (is_digit(text[text[0] == '.']))
        return skip_number(text);
    const char *end = text;
    while (is_name_character(*end))
        end++;
    for (size_t i = 0; end == text && i < LENGTH(punctuators); i++)
        end += starts_with(text, punctuators[i]) ? strlen(punctuators[i]) : 0;
    return end == text ? text + 1 : end;
}

struct token source_scan_token(const char **cursor)
{
    const char *text = skip_blanks(*cursor);
    struct token token = {TOKEN_END, text != *cursor, text, 0};
    if (*text && *text != '\n') {
        token.length = (size_t)(skip_token(text) - text);
        token.kind = is_name_character(*text) && !is_digit(*text) ? TOKEN_NAME : TOKEN_OTHER;
    }
    if (*text == '"' && token.length > 1 && text[token.length - 1] == '"')
        token.kind = TOKEN_QUOTED;
    *cursor = text + token.length;
    return token;
}

struct token source_scan_header_name(const char **cursor)
{
    const char *text = skip_blanks(*cursor);
    if (*text != '"' && *text != '<')
        return source_scan_token(cursor);
    size_t last = 1 + strcspn(text + 1, *text == '"' ? "\"\n" : ">\n");
    if (text[last] == '\n' || text[last] == '\0')
        return source_scan_token(cursor);
    struct token token = {*text == '"' ? TOKEN_QUOTED : TOKEN_ANGLED, text != *cursor, text,
                          last + 1};
    *cursor = text + token.length;
    return token;
}

bool token_is(struct token token, const char *text)
{
    return token.length == strlen(text) && token.length &&
           memcmp(token.text, text, token.length) == 0;
}

static const char *skip_line(const char *text)
{
    for (text += strcspn(text, "\"'/\n"); *text && *text != '\n'; text += strcspn(text, "\"'/\n")) {
        if (*text != '/')
            text = skip_literal(text);
        else
            text = MAX(skip_blanks(text), text + 1);
    }
    return *text ? text + 1 : text;
}

static bool read_directive(const char **cursor, struct directive *directive)
{
    static const struct {
        const char *keyword;
        enum directive_kind kind;
    } keywords[] = {
        {"include", DIRECTIVE_INCLUDE}, {"include_next", DIRECTIVE_INCLUDE_NEXT},
        {"import", DIRECTIVE_INCLUDE},  {"define", DIRECTIVE_DEFINE},
        {"undef", DIRECTIVE_UNDEF},     {"if", DIRECTIVE_CONDITION},
        {"elif", DIRECTIVE_CONDITION},
    };
    struct token first = source_scan_token(cursor);
    if (!token_is(first, "#") && !token_is(first, "%:"))
        return false;
    struct token keyword = source_scan_token(cursor);
    for (size_t i = 0; i < LENGTH(keywords); i++) {
        if (token_is(keyword, keywords[i].keyword)) {
            *directive = (struct directive){keywords[i].kind, *cursor, 0};
            source_scan_header_name(cursor);
            return true;
        }
    }
    return false;
}

bool source_scan_next_directive(const char **cursor, struct directive *directive)
{
    bool found = false;
    while (**cursor && !found) {
        found = read_directive(cursor, directive);
        *cursor = skip_line(*cursor);
    }
    if (found)
        directive->length = (size_t)(*cursor - directive->operands);
    return found;
}
