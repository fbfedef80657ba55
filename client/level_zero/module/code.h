/*
 * A module's SPIR-V, with the values of its specialization constants written into it, and the names
 * that it declares. The daemon validates it. It never changes once it is made.
 */
#pragma once

#include "client/level_zero/base/handle.h"
#include "client/level_zero/module/build_log.h"

/* The names point into the SPIR-V. */
struct name_list {
    const char **names;
    uint32_t count;
};

struct module_code {
    struct handle handle;
    struct blob spirv;
    struct name_list kernels; /* in the module's order */
    struct name_list exports; /* sorted, as the imports are */
    struct name_list imports;
};

/* Copies SPIR-V. `constants` may be NULL. The caller ends with handle_unref. */
ze_result_t module_code_new(const void *spirv, size_t size, const ze_module_constants_t *constants,
                            struct module_code **code, struct buffer *log);

/* Has the daemon link several into a new one. */
ze_result_t module_code_link(xpud_context *context, struct module_code *const *parts, size_t count,
                             ze_result_t if_bad_code, struct module_code **code,
                             struct buffer *log);

bool module_code_exports(const struct module_code *code, const char *name);

/* Whether the compiler may supply this import. If it cannot, only the kernels that use it fail. */
bool import_may_be_built_in(const char *name);

/* Returns the first import that only another module can supply, or NULL. */
const char *module_code_needed_import(const struct module_code *code);
