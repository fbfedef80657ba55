/* Reads the words and instructions of a SPIR-V module. It is safe on malformed input. */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

#include <spirv/unified1/spirv.h>

#define SPIRV_HEADER_WORDS 5
#define SPIRV_VERSION_WORD 1
#define SPIRV_BOUND_WORD 3

/* The limit on ids that the SPIR-V specification sets. */
#define SPIRV_MAX_ID_BOUND 4194303

/* Once spirv_open has succeeded, every instruction lies within the words. */
struct spirv {
    uint32_t *words;
    uint32_t size;
    uint32_t id_bound;
};

struct instruction {
    SpvOp opcode;
    uint32_t at;   /* the index of its first word */
    uint32_t size; /* in words; 0 past the end of the module */
    const uint32_t *words;
};

/* Makes `spirv` a view of `blob`, after converting the blob in place to the host's byte order. */
bool spirv_open(struct blob *blob, struct spirv *spirv, struct failure *failure);

/*
 * Returns the instruction that starts at word `at`. At word 0, and past the last instruction, the
 * result is an OpNop of size 0.
 */
struct instruction spirv_at(const struct spirv *spirv, uint32_t at);
struct instruction spirv_first(const struct spirv *spirv);
struct instruction spirv_next(const struct spirv *spirv, struct instruction instruction);

/*
 * Read an operand by its word index; word 0 holds the opcode. An index past the end of the
 * instruction gives 0, or an empty string.
 */
uint32_t instruction_word(struct instruction instruction, uint32_t index);
struct span instruction_string(struct instruction instruction, uint32_t index);

/* Whether word 1 is the type of a result, and word 2 is its id. */
bool instruction_has_value(struct instruction instruction);

/*
 * A note is an OpString of the form "KIND.KERNEL.TEXT", in which LLVM's translator records a fact
 * that SPIR-V has no instruction for. Returns the TEXT, which is empty if there is no such note.
 */
struct span spirv_find_note(const struct spirv *spirv, const char *kind, const char *kernel);

/* The kind of note that marks a kernel's vec_type_hint as unsigned, which SPIR-V cannot say. */
#define NOTE_UNSIGNED_HINT "xpud_unsigned_vec_type_hint"

/* Fails unless the module holds OpenCL kernels with 64-bit pointers. */
bool spirv_check_model(const struct spirv *spirv, struct failure *failure);
