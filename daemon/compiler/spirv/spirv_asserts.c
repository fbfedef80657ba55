#include "daemon/compiler/spirv/spirv_asserts.h"

#include <spirv/unified1/OpenCL.std.h>

#include "daemon/compiler/spirv/spirv_edit.h"
#include "proto/limits.h"

/* The handler's parameters. The local id comes after these. */
enum {
    EXPRESSION,
    FILE_NAME,
    LINE,
    FUNCTION,
    GLOBAL_X,
    GLOBAL_Y,
    GLOBAL_Z,
    PARAMETER_COUNT,
};

static const char format[] = FAILED_ASSERT_TEXT "%s:%d: %s: `%s` at global id [%lu,%lu,%lu]\n";

struct assert_printer {
    uint32_t opencl_set;
    bool at_handler; /* between its OpFunction and its first block */
    uint32_t parameters[PARAMETER_COUNT];
    uint32_t count;
};

/* The linker may have added a suffix. */
bool spirv_is_assert_handler(const struct spirv_index *index, uint32_t function)
{
    return span_starts(spirv_symbol(index, function), "__devicelib_assert_fail");
}

/* Declares the format, and returns a pointer to it. */
static uint32_t add_format(struct spirv_edit *edit, uint32_t int_type)
{
    struct buffer *globals = &edit->globals;
    uint32_t byte = edit->next_id++;
    uint32_t length = edit->next_id++;
    uint32_t array = edit->next_id++;
    uint32_t text[2 + sizeof format] = {array, edit->next_id++};
    SPIRV_ADD(globals, SpvOpTypeInt, byte, 8, 0);
    SPIRV_ADD(globals, SpvOpConstant, int_type, length, sizeof format);
    SPIRV_ADD(globals, SpvOpTypeArray, array, byte, length);
    for (size_t i = 0; i < sizeof format; i++) {
        text[2 + i] = edit->next_id++;
        SPIRV_ADD(globals, SpvOpConstant, byte, text[2 + i], (uint8_t)format[i]);
    }
    spirv_add(globals, SpvOpConstantComposite, text, LENGTH(text));

    const uint32_t space = SpvStorageClassUniformConstant;
    uint32_t to_array = edit->next_id++;
    uint32_t to_byte = edit->next_id++;
    uint32_t variable = edit->next_id++;
    SPIRV_ADD(globals, SpvOpTypePointer, to_array, space, array);
    SPIRV_ADD(globals, SpvOpTypePointer, to_byte, space, byte);
    SPIRV_ADD(globals, SpvOpDecorate, variable, SpvDecorationConstant);
    SPIRV_ADD(globals, SpvOpVariable, to_array, variable, space, text[1]);
    SPIRV_ADD(edit->out, SpvOpBitcast, to_byte, edit->next_id, variable);
    return edit->next_id++;
}

static void add_print(struct spirv_edit *edit, const struct assert_printer *printer)
{
    const uint32_t *given = printer->parameters;
    uint32_t int_type = edit->next_id++;
    SPIRV_ADD(&edit->globals, SpvOpTypeInt, int_type, 32, 0);
    uint32_t text = add_format(edit, int_type);
    uint32_t result = edit->next_id++;
    SPIRV_ADD(edit->out, SpvOpExtInst, int_type, result, printer->opencl_set, OpenCLstd_Printf,
              text, given[FILE_NAME], given[LINE], given[FUNCTION], given[EXPRESSION],
              given[GLOBAL_X], given[GLOBAL_Y], given[GLOBAL_Z]);
}

static bool print_in_handler(struct spirv_edit *edit, struct instruction i, void *data,
                             UNUSED struct failure *failure)
{
    struct assert_printer *printer = data;
    spirv_edit_copy(edit, i);
    if (i.opcode == SpvOpExtInstImport && span_equals(instruction_string(i, 2), "OpenCL.std")) {
        printer->opencl_set = i.words[1];
    } else if (i.opcode == SpvOpFunction) {
        printer->at_handler = spirv_is_assert_handler(&edit->index, i.words[2]);
        printer->count = 0;
    } else if (i.opcode == SpvOpFunctionParameter && printer->count < PARAMETER_COUNT) {
        printer->parameters[printer->count++] = i.words[2];
    } else if (i.opcode == SpvOpLabel && printer->at_handler) {
        if (printer->opencl_set && printer->count == PARAMETER_COUNT)
            add_print(edit, printer);
        printer->at_handler = false;
    }
    return true;
}

bool spirv_print_asserts(struct blob *module, struct failure *failure)
{
    return spirv_edit(module, print_in_handler, &(struct assert_printer){0}, failure);
}
