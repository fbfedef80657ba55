#include "client/level_zero/module/code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/code/spirv_constants.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* ---- Specialization constants ---- */

/* The API gives no sizes, so each value is taken to have that of its constant. */
static bool set_constant(struct spirv *spirv, struct spirv_spec_constants list, uint32_t id,
                         const void *value, struct failure *failure)
{
    struct spirv_spec_constants found = spirv_find_spec_constants(list, id);
    if (found.count == 0)
        return fail(failure, BUILD_FAILED, "the module has no specialization constant %u", id);
    if (!value)
        return fail(failure, BUILD_FAILED, "the value of specialization constant %u is NULL", id);
    for (size_t i = 0; i < found.count; i++) {
        if (found.all[i].size != found.all[0].size)
            return fail(failure, BUILD_FAILED,
                        "the module has specialization constants %u of different sizes", id);
    }
    for (size_t i = 0; i < found.count; i++)
        spirv_set_default(spirv, found.all[i], value);
    return true;
}

static bool set_constants(struct spirv *spirv, const ze_module_constants_t *given,
                          struct failure *failure)
{
    struct spirv_spec_constants list;
    if (!given || given->numConstants == 0)
        return true;
    if (!given->pConstantIds || !given->pConstantValues)
        return fail(failure, BUILD_FAILED, "the specialization constants' ids or values are NULL");
    bool ok = spirv_list_spec_constants(spirv, &list, failure);
    for (uint32_t i = 0; ok && i < given->numConstants; i++)
        ok = set_constant(spirv, list, given->pConstantIds[i], given->pConstantValues[i], failure);
    free(list.all);
    return ok;
}

/* ---- Names ---- */

static bool has_linkage(struct instruction i, SpvLinkageType type)
{
    return i.opcode == SpvOpDecorate && instruction_word(i, 2) == SpvDecorationLinkageAttributes &&
           i.words[i.size - 1] == type;
}

static bool is_kernel(struct instruction i)
{
    return i.opcode == SpvOpEntryPoint;
}

static bool is_export(struct instruction i)
{
    return has_linkage(i, SpvLinkageTypeExport) || has_linkage(i, SpvLinkageTypeLinkOnceODR);
}

static bool is_import(struct instruction i)
{
    return has_linkage(i, SpvLinkageTypeImport);
}

/* All three kinds of instruction have their name at word 3. */
static bool list_names(const struct spirv *spirv, bool (*wanted)(struct instruction),
                       struct name_list *list, struct failure *failure)
{
    struct buffer found = {0};
    for (struct instruction i = spirv_first(spirv); i.size && i.opcode != SpvOpFunction;
         i = spirv_next(spirv, i)) {
        struct span name = wanted(i) ? instruction_string(i, 3) : span_of_text("");
        if (name.size > 0 && name.size < (i.size - 3) * sizeof(uint32_t))
            buffer_add(&found, span_of(&name.start, sizeof name.start));
    }
    struct blob all;
    if (!buffer_finish(&found, &all, failure))
        return false;
    *list = (struct name_list){(void *)all.data, (uint32_t)(all.size / sizeof *list->names)};
    return true;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool read_names(struct module_code *code, const struct spirv *spirv, struct failure *failure)
{
    if (!list_names(spirv, is_kernel, &code->kernels, failure) ||
        !list_names(spirv, is_export, &code->exports, failure) ||
        !list_names(spirv, is_import, &code->imports, failure))
        return false;
    qsort(code->exports.names, code->exports.count, sizeof(char *), by_name);
    qsort(code->imports.names, code->imports.count, sizeof(char *), by_name);
    return true;
}

bool module_code_exports(const struct module_code *code, const char *name)
{
    return bsearch(&name, code->exports.names, code->exports.count, sizeof name, by_name);
}

/* These are the names that C reserves, whether or not C++ has mangled them, and LLVM's. */
bool import_may_be_built_in(const char *name)
{
    struct span rest = span_of_text(name);
    if (span_skip(&rest, "_Z"))
        span_take_while(&rest, char_is_digit);
    return span_starts(rest, "__") || span_starts(rest, "llvm.");
}

const char *module_code_needed_import(const struct module_code *code)
{
    for (uint32_t i = 0; i < code->imports.count; i++) {
        if (!import_may_be_built_in(code->imports.names[i]))
            return code->imports.names[i];
    }
    return NULL;
}

/* ---- Making code ---- */

static void destroy_code(struct handle *handle)
{
    struct module_code *code = (struct module_code *)handle;
    free(code->kernels.names);
    free(code->exports.names);
    free(code->imports.names);
    blob_fini(&code->spirv);
    free(code);
}

static bool check_input(const void *data, size_t size, struct failure *failure)
{
    uint32_t magic = 0;
    memcpy(&magic, data, MIN(size, sizeof magic));
    if (magic != SpvMagicNumber && magic != __builtin_bswap32(SpvMagicNumber))
        return fail(failure, BAD_MODULE,
                    "the module is neither SPIR-V nor a native binary that xpud made; compile it "
                    "for the target spir64");
    return size <= LIMIT_MODULE_BYTES ||
           fail(failure, LIMIT, "the module has %zu bytes, and the limit is %u", size,
                LIMIT_MODULE_BYTES);
}

ze_result_t module_code_new(const void *spirv, size_t size, const ze_module_constants_t *constants,
                            struct module_code **code, struct buffer *log)
{
    struct module_code *made = calloc(1, sizeof *made);
    if (!made)
        return result_no_memory();
    handle_init(&made->handle, HANDLE_INTERNAL, destroy_code);
    struct failure failure;
    struct spirv view;
    if (check_input(spirv, size, &failure) && blob_copy(spirv, size, &made->spirv, &failure) &&
        spirv_open(&made->spirv, &view, &failure) && set_constants(&view, constants, &failure) &&
        read_names(made, &view, &failure)) {
        *code = made;
        return ZE_RESULT_SUCCESS;
    }
    destroy_code(&made->handle);
    if (failure.code == XPUD__CODE__OUT_OF_MEMORY)
        return result_no_memory();
    return build_log_fail(log, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "%s", failure.message);
}

static xpud_status link_in_daemon(xpud_context *context, struct module_code *const *parts,
                                  size_t count, xpud_source *objects, char (*names)[32],
                                  xpud_binary **linked)
{
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "module %zu", i);
        objects[i] = (xpud_source){names[i], parts[i]->spirv.data, parts[i]->spirv.size};
    }
    return xpud_link(context, objects, count, linked);
}

ze_result_t module_code_link(xpud_context *context, struct module_code *const *parts, size_t count,
                             ze_result_t if_bad_code, struct module_code **code, struct buffer *log)
{
    xpud_source *objects = calloc(count, sizeof *objects);
    char(*names)[32] = calloc(count, sizeof *names);
    xpud_binary *linked = NULL;
    ze_result_t result;
    if (objects && names) {
        xpud_status status = link_in_daemon(context, parts, count, objects, names, &linked);
        result = status == XPUD_OK ? module_code_new(linked->data, linked->size, NULL, code, log)
                                   : build_log_refusal(log, status, if_bad_code);
    } else {
        result = result_no_memory();
    }
    xpud_binary_free(linked);
    free(names);
    free(objects);
    return result;
}
