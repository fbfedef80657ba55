/* Adds SPIR-V to a buffer. */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/code/spirv.h"

void spirv_add_word(struct buffer *out, uint32_t word);

void spirv_add_text(struct buffer *out, struct span text);

/* Starts an instruction. Its operands follow, and then spirv_end with what this returns. */
size_t spirv_begin(struct buffer *out, SpvOp opcode);
void spirv_end(struct buffer *out, size_t start);

void spirv_add(struct buffer *out, SpvOp opcode, const uint32_t *operands, size_t count);

/* Gives the translator's output a string for each line of `notes`, for spirv_find_note. */
bool spirv_add_notes(struct blob *module, struct span notes, struct failure *failure);
