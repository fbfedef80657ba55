/* Appends SPIR-V words and instructions to a buffer. */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/code/spirv.h"

void spirv_add_word(struct buffer *out, uint32_t word);

void spirv_add_text(struct buffer *out, struct span text);

/* Starts an instruction. Append its operands, then pass the returned position to spirv_end. */
size_t spirv_begin(struct buffer *out, SpvOp opcode);
void spirv_end(struct buffer *out, size_t start);

void spirv_add(struct buffer *out, SpvOp opcode, const uint32_t *operands, size_t count);

/* Adds one OpString to `module` for each line of `notes`. spirv_find_note reads them back. */
bool spirv_add_notes(struct blob *module, struct span notes, struct failure *failure);
