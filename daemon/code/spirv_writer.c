#include "daemon/code/spirv_writer.h"

#include <string.h>

void spirv_add_word(struct buffer *out, uint32_t word)
{
    buffer_add(out, span_of(&word, sizeof word));
}

void spirv_add_text(struct buffer *out, struct span text)
{
    const uint32_t zeros = 0;
    buffer_add(out, text);
    buffer_add(out, span_of(&zeros, sizeof zeros - text.size % sizeof zeros));
}

size_t spirv_begin(struct buffer *out, SpvOp opcode)
{
    size_t start = out->blob.size;
    spirv_add_word(out, opcode);
    return start;
}

/* An instruction too long for SPIR-V keeps the word count 0, so every reader rejects it. */
void spirv_end(struct buffer *out, size_t start)
{
    size_t count = (out->blob.size - start) / sizeof(uint32_t);
    if (out->failed || count > UINT16_MAX)
        return;
    uint32_t first;
    memcpy(&first, out->blob.data + start, sizeof first);
    first |= (uint32_t)count << SpvWordCountShift;
    memcpy(out->blob.data + start, &first, sizeof first);
}

void spirv_add(struct buffer *out, SpvOp opcode, const uint32_t *operands, size_t count)
{
    size_t start = spirv_begin(out, opcode);
    buffer_add(out, span_of(operands, count * sizeof *operands));
    spirv_end(out, start);
}

static void add_string(struct buffer *out, uint32_t id, struct span text)
{
    size_t start = spirv_begin(out, SpvOpString);
    spirv_add_word(out, id);
    spirv_add_text(out, text);
    spirv_end(out, start);
}

static bool precedes_strings(SpvOp opcode)
{
    return opcode == SpvOpCapability || opcode == SpvOpExtension || opcode == SpvOpExtInstImport ||
           opcode == SpvOpMemoryModel || opcode == SpvOpEntryPoint ||
           opcode == SpvOpExecutionMode || opcode == SpvOpExecutionModeId;
}

bool spirv_add_notes(struct blob *module, struct span notes, struct failure *failure)
{
    struct spirv spirv;
    if (notes.size == 0)
        return true;
    if (!spirv_open(module, &spirv, failure))
        return false;
    struct instruction place = spirv_first(&spirv);
    while (place.size && precedes_strings(place.opcode))
        place = spirv_next(&spirv, place);

    struct buffer out = {0};
    struct span rest = span_of(module->data, module->size);
    buffer_add(&out, span_take(&rest, place.at * sizeof(uint32_t)));
    while (notes.size)
        add_string(&out, spirv.id_bound++, span_take_field(&notes, "\n"));
    buffer_add(&out, rest);
    blob_fini(module);
    if (!buffer_finish(&out, module, failure))
        return false;
    memcpy(module->data + SPIRV_BOUND_WORD * sizeof(uint32_t), &spirv.id_bound, sizeof(uint32_t));
    return true;
}
