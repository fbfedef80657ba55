#include "daemon/compiler/link/link_input.h"

#include <stdlib.h>

#include "daemon/compiler/forms/format.h"
#include "proto/base/util.h"

static bool append(struct link_input *input, const struct spirv *object, struct failure *failure)
{
    uint32_t shift = input->spirv.id_bound - 1;
    if (object->id_bound > SPIRV_MAX_ID_BOUND - shift)
        return fail(failure, LIMIT, "the objects have more than SPIR-V's limit of %d ids",
                    SPIRV_MAX_ID_BOUND);
    uint8_t *roles = calloc(object->size, 1);
    if (!roles)
        return fail_no_memory(failure);
    bool ok = spirv_find_roles(object, roles, failure);
    for (uint32_t at = 0; at < object->size; at++)
        object->words[at] += roles[at] == WORD_LITERAL ? 0 : shift;

    uint32_t start = input->spirv.size ? SPIRV_HEADER_WORDS : 0;
    uint32_t count = object->size - start;
    buffer_add(&input->words, span_of(object->words + start, count * sizeof(uint32_t)));
    buffer_add(&input->roles, span_of(roles + start, count));
    free(roles);
    if (!ok)
        return false;
    if (input->words.failed || input->roles.failed)
        return fail_no_memory(failure);
    uint32_t *words = (uint32_t *)input->words.blob.data;
    words[SPIRV_VERSION_WORD] = MAX(words[SPIRV_VERSION_WORD], object->words[SPIRV_VERSION_WORD]);
    input->spirv = (struct spirv){words, input->spirv.size + count, object->id_bound + shift};
    return true;
}

static bool add_object(struct link_input *input, struct span content, struct failure *failure)
{
    enum format format;
    if (!format_detect(content, &format, failure))
        return false;
    if (format != FORMAT_SPIRV)
        return fail(failure, BAD_MODULE, "it is not SPIR-V, and nothing else can be linked");
    struct blob copy;
    struct spirv object;
    bool ok = blob_copy(content.start, content.size, &copy, failure) &&
              spirv_open_valid(&copy, &object, failure) && append(input, &object, failure);
    blob_fini(&copy);
    return ok;
}

bool link_input_init(struct link_input *input, Xpud__SourceFile *const *objects, size_t count,
                     struct failure *failure)
{
    *input = (struct link_input){.spirv.id_bound = 1, .objects = objects};
    if (count > LINK_MAX_OBJECTS)
        return fail(failure, LIMIT, "there are %zu objects, and the limit is %d", count,
                    LINK_MAX_OBJECTS);
    for (size_t i = 0; i < count; i++) {
        const ProtobufCBinaryData *content = &objects[i]->content;
        if (!add_object(input, span_of(content->data, content->len), failure)) {
            failure_prefix(failure, "%.200s", objects[i]->path);
            return false;
        }
        input->ends[i] = input->spirv.size;
    }
    return true;
}

void link_input_fini(struct link_input *input)
{
    buffer_fini(&input->words);
    buffer_fini(&input->roles);
}

enum word_role link_input_role(const struct link_input *input, struct instruction i, uint32_t index)
{
    return input->roles.blob.data[i.at + index];
}

const char *link_input_origin(const struct link_input *input, struct instruction i)
{
    size_t object = 0;
    while (input->ends[object] <= i.at)
        object++;
    return input->objects[object]->path;
}
