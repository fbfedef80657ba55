/* The words and instructions of a SPIR-V module, which may be anything. */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

#include <spirv/unified1/spirv.h>

#define SPIRV_HEADER_WORDS 5
#define SPIRV_VERSION_WORD 1
#define SPIRV_BOUND_WORD 3

/* The specification's own limit. */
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

/* A view of `blob`, which it puts in the host's byte order. */
bool spirv_open(struct blob *blob, struct spirv *spirv, struct failure *failure);

/* `at` is where an instruction starts. Index 0 gives an empty OpNop, as the end does. */
struct instruction spirv_at(const struct spirv *spirv, uint32_t at);
struct instruction spirv_first(const struct spirv *spirv);
struct instruction spirv_next(const struct spirv *spirv, struct instruction instruction);

/* Word 0 is the opcode's. A word or a string that the instruction lacks is 0 or empty. */
uint32_t instruction_word(struct instruction instruction, uint32_t index);
struct span instruction_string(struct instruction instruction, uint32_t index);

/*
 * LLVM's translator records what SPIR-V cannot say of a kernel in strings, "KIND.KERNEL.TEXT".
 * Returns that text, which is empty if there is no such note.
 */
struct span spirv_find_note(const struct spirv *spirv, const char *kind, const char *kernel);

/* The kind of note that lets the device flush denormal numbers to zero. */
#define NOTE_FLUSH_DENORMALS "xpud_flush_denormals"

/* Stands for the kernel's name in a note that is about the whole module. */
#define NOTE_EVERY_KERNEL "*"

/* Refuses all but OpenCL kernels with 64-bit pointers. */
bool spirv_check_model(const struct spirv *spirv, struct failure *failure);
