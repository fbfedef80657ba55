/* What the host's processor says of itself. It needs no file, so every sandbox sees the same. */
#pragma once

#include <stdint.h>

struct processor_text {
    char text[160];
};

/* As in "GenuineIntel". */
struct processor_text processor_vendor(void);

struct processor_text processor_name(void);

/* Names the model and its usable instructions. Hosts with the same text run the same code. */
struct processor_text processor_identity(void);

/* The size of the widest vector registers that take every type. */
uint32_t processor_vector_bytes(void);
