/*
 * Finds built-in functions: in the target's layer (share/xpud/library/LAYER*.bc), then in the
 * common library (common-*.bc), then in libclc. A file is parsed only once it may hold a wanted
 * name, and a function's body only when it is copied.
 *
 * A function of exactly the wanted name comes first. Failing that, any overload with the same
 * argument types will do, whatever their qualifiers, if its pointers can hold the caller's. That
 * covers the SPIR-V translator's own spellings, and libclc's numbers for address spaces.
 */
#pragma once

#include "daemon/codegen/lower/origin.h"

#define PRIMITIVE_PREFIX "__xpud_"

struct library;

struct library_function {
    LLVMValueRef function; /* NULL if there is none */
    struct origin *origin;
};

/* `origins` has ORIGIN_COUNT items, and must outlive the library. */
struct library *library_open(LLVMContextRef context, const char *layer, struct origin *origins,
                             struct failure *failure);

/* `type` is the lowered type of the call. To find nothing is no failure. */
bool library_find(struct library *library, struct span name, LLVMTypeRef type,
                  struct library_function *found, struct failure *failure);

/* Accepts NULL. */
void library_close(struct library *library);
