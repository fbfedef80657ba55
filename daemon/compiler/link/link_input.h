/* The objects to be linked, validated and laid end to end, with no id that two of them use. */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "proto/xpud.pb-c.h"

#define LINK_MAX_OBJECTS 1024

struct link_input {
    struct spirv spirv;  /* one header, with the highest version, and then all instructions */
    struct buffer words; /* which `spirv` points to */
    struct buffer roles; /* an enum word_role for each */
    Xpud__SourceFile *const *objects;
    uint32_t ends[LINK_MAX_OBJECTS]; /* the word after each object */
};

/* The caller ends with link_input_fini, also on failure. */
bool link_input_init(struct link_input *input, Xpud__SourceFile *const *objects, size_t count,
                     struct failure *failure);
void link_input_fini(struct link_input *input);

enum word_role link_input_role(const struct link_input *input, struct instruction i,
                               uint32_t index);

/* The name of the object that an instruction came from. */
const char *link_input_origin(const struct link_input *input, struct instruction i);
