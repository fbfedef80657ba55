#include "daemon/compiler/spirv/spirv_attributes.h"

#include "daemon/code/buffer.h"
#include "proto/base/util.h"

#define FIRST_OPERAND_WORD 3

void spirv_mode_sizes(const struct spirv_index *index, struct instruction mode, uint32_t size[3])
{
    for (uint32_t i = 0; i < 3; i++) {
        size[i] = instruction_word(mode, FIRST_OPERAND_WORD + i);
        if (mode.opcode == SpvOpExecutionModeId)
            size[i] = spirv_constant(index, size[i]);
    }
}

static void add_sizes(struct buffer *text, const struct spirv_index *index, const char *name,
                      uint32_t at)
{
    uint32_t size[3];
    if (!at)
        return;
    spirv_mode_sizes(index, spirv_at(index->spirv, at), size);
    buffer_printf(text, "%s%s(%u,%u,%u)", text->blob.size ? " " : "", name, size[0], size[1],
                  size[2]);
}

static void add_type_hint(struct buffer *text, const struct spirv *spirv, const char *kernel,
                          uint32_t at)
{
    /* By the numbers that the specification gives them. */
    static const char *const types[] = {"char", "short", "int", "long", "half", "float", "double"};
    uint32_t hint = instruction_word(spirv_at(spirv, at), FIRST_OPERAND_WORD);
    uint32_t type = hint & UINT16_MAX;
    uint32_t lanes = hint >> 16;
    if (!at || type >= LENGTH(types))
        return;
    bool is_unsigned = spirv_find_note(spirv, NOTE_UNSIGNED_HINT, kernel).size;
    buffer_printf(text, "vec_type_hint(%s%s", is_unsigned ? "u" : "", types[type]);
    if (lanes > 1)
        buffer_printf(text, "%u", lanes);
    buffer_add_text(text, ")");
}

bool spirv_read_attributes(const struct spirv_index *index, uint32_t id, Xpud__Kernel *kernel,
                           struct failure *failure)
{
    struct spirv_id entry_point = spirv_id(index, id);
    struct buffer text = {0};
    struct blob finished;
    add_type_hint(&text, index->spirv, kernel->name, entry_point.type_hint);
    add_sizes(&text, index, "work_group_size_hint", entry_point.group_hint);
    add_sizes(&text, index, "reqd_work_group_size", entry_point.group_size);
    if (entry_point.sub_group_size)
        buffer_printf(&text, "%sintel_reqd_sub_group_size(%u)", text.blob.size ? " " : "",
                      entry_point.sub_group_size);
    if (!buffer_finish(&text, &finished, failure))
        return false;
    kernel->attributes = (char *)finished.data;
    return true;
}
