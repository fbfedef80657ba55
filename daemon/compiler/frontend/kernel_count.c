#include "daemon/compiler/frontend/kernel_count.h"

#include "daemon/compiler/frontend/token.h"

static size_t count_in_file(const Xpud__SourceFile *file)
{
    size_t count = 0;
    for (struct span rest = span_of(file->content.data, file->content.len); rest.size;) {
        span_take_until(&rest, "kernel");
        count += span_skip(&rest, "kernel");
    }
    return count;
}

size_t kernel_count_mentions(const Xpud__ModuleSource *source)
{
    size_t count = count_in_file(source->main);
    for (size_t i = 0; i < source->n_headers; i++)
        count += count_in_file(source->headers[i]);
    return count;
}

size_t kernel_count_definitions(struct span text)
{
    size_t count = 0;
    bool in_declaration = false;
    while (text.size) {
        struct span token = token_take(&text);
        if (span_equals(token, "#")) {
            span_take_until(&text, "\n");
        } else if (span_equals(token, "kernel") || span_equals(token, "__kernel")) {
            in_declaration = true;
        } else if (span_equals(token, "{") || span_equals(token, ";")) {
            count += in_declaration && token.start[0] == '{';
            in_declaration = false;
        }
    }
    return count;
}
