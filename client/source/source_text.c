#include "client/source/source_text.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

/* The mark of UTF-32LE starts with that of UTF-16LE, so it has to come first. */
static const struct byte_order_mark {
    const char *bytes;
    size_t size;
    const char *encoding; /* iconv's name for it; NULL for UTF-8, which needs no conversion */
} byte_order_marks[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},     {"\xef\xbb\xbf", 3, NULL},
};

static const struct byte_order_mark *find_byte_order_mark(const struct blob *content)
{
    for (size_t i = 0; i < LENGTH(byte_order_marks); i++) {
        const struct byte_order_mark *mark = &byte_order_marks[i];
        if (content->size >= mark->size && memcmp(content->data, mark->bytes, mark->size) == 0)
            return mark;
    }
    return NULL;
}

static bool convert_to_utf8(iconv_t converter, const struct byte_order_mark *mark,
                            struct blob *content, struct failure *failure)
{
    char *in = (char *)content->data + mark->size;
    size_t in_left = content->size - mark->size;
    size_t capacity = in_left / 2 * 3; /* two bytes of UTF-16 become at most three of UTF-8 */
    char *converted = malloc(capacity + 1);
    if (!converted)
        return fail_no_memory(failure);

    char *out = converted;
    size_t out_left = capacity;
    if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1) {
        free(converted);
        return fail(failure, BAD_MODULE, "it starts as %s text, but is damaged at byte %zu",
                    mark->encoding, content->size - in_left);
    }
    *out = '\0';
    blob_fini(content);
    *content = (struct blob){.data = (uint8_t *)converted, .size = capacity - out_left};
    return true;
}

bool source_text_decode(struct blob *content, struct failure *failure)
{
    const struct byte_order_mark *mark = find_byte_order_mark(content);
    if (!mark)
        return true;
    if (!mark->encoding) {
        content->size -= mark->size;
        memmove(content->data, content->data + mark->size, content->size + 1);
        return true;
    }
    iconv_t converter = iconv_open("UTF-8", mark->encoding);
    if ((intptr_t)converter == -1)
        return fail_errno(failure, "cannot convert it from %s", mark->encoding);
    bool ok = convert_to_utf8(converter, mark, content, failure);
    iconv_close(converter);
    return ok;
}
