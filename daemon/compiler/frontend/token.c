#include "daemon/compiler/frontend/token.h"

static void skip_blanks(struct span *text)
{
    for (;;) {
        span_take_while(text, char_is_space);
        if (span_skip(text, "//"))
            span_take_field(text, "\n");
        else if (span_skip(text, "/*"))
            span_take_field(text, "*/");
        else if (!span_skip(text, "\\"))
            return;
    }
}

struct span token_take(struct span *text)
{
    skip_blanks(text);
    if (text->size == 0 || char_is_word(text->start[0]))
        return span_take_while(text, char_is_word);
    char first = text->start[0];
    size_t size = 1;
    if (first == '"' || first == '\'') {
        /* A quote need not be closed in text that the preprocessor skips. */
        while (size < text->size && text->start[size] != first && text->start[size] != '\n')
            size += text->start[size] == '\\' ? 2 : 1;
        size++;
    }
    return span_take(text, size);
}
