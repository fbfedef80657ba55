/*
 * zeModuleDynamicLink. Devices' code cannot call into another load, so the modules that import and
 * those that they import from are linked statically, and share the load of the result.
 *
 * A module without variables may be copied into any number of such loads. One that has variables
 * must move there whole, which it cannot once the program has used it or linked it before.
 */
#include <stdlib.h>

#include "client/level_zero/base/lock.h"
#include "client/level_zero/module/module.h"
#include "proto/base/util.h"

enum link_role {
    LINK_ROLE_NONE,
    LINK_ROLE_EXPORTER,
    LINK_ROLE_IMPORTER, /* it may export too */
};

struct link_member {
    ze_module_handle_t module;
    enum link_role role;
    struct module_load *old_load; /* what the link replaced, to be dropped outside the lock */
};

struct dynamic_link {
    struct link_member *members;
    uint32_t count;
    struct buffer parts; /* references to struct module_code, each once */
    struct buffer *log;
};

static struct module_code **parts_of(const struct dynamic_link *link, size_t *count)
{
    *count = link->parts.blob.size / sizeof(struct module_code *);
    return (void *)link->parts.blob.data;
}

/* ---- Choosing what to link. records_lock is held. ---- */

/* The daemon's linker refuses a name that several of them define. */
static bool mark_exporters(struct dynamic_link *link, const char *name)
{
    bool found = false;
    for (uint32_t i = 0; i < link->count; i++) {
        struct link_member *member = &link->members[i];
        if (module_code_exports(member->module->code, name)) {
            member->role = MAX(member->role, LINK_ROLE_EXPORTER);
            found = true;
        }
    }
    return found;
}

static ze_result_t resolve_imports(struct dynamic_link *link, struct link_member *member)
{
    const struct name_list *imports = &member->module->code->imports;
    ze_result_t result = ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; i < imports->count; i++) {
        if (mark_exporters(link, imports->names[i]))
            member->role = LINK_ROLE_IMPORTER;
        else if (!import_may_be_built_in(imports->names[i]))
            result = build_log_fail(link->log, ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
                                    "no module exports %s", imports->names[i]);
    }
    return result;
}

static void add_part(struct dynamic_link *link, struct module_code *code)
{
    size_t count;
    struct module_code **parts = parts_of(link, &count);
    for (size_t i = 0; i < count; i++) {
        if (parts[i] == code)
            return;
    }
    buffer_add(&link->parts, span_of(&code, sizeof(struct module_code *)));
    if (!link->parts.failed)
        handle_ref(code);
}

static ze_result_t choose_parts(struct dynamic_link *link)
{
    ze_result_t result = ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; i < link->count; i++) {
        if (!link->members[i].module->is_linked && resolve_imports(link, &link->members[i]))
            result = ZE_RESULT_ERROR_MODULE_LINK_FAILURE;
    }
    for (uint32_t i = 0; i < link->count; i++) {
        ze_module_handle_t module = link->members[i].module;
        if (link->members[i].role == LINK_ROLE_NONE)
            continue;
        add_part(link, module->code);
        for (size_t part = 0; module->load && part < module->load->part_count; part++)
            add_part(link, module->load->parts[part]);
    }
    return link->parts.failed ? result_no_memory() : result;
}

/* ---- Moving modules to the new load. records_lock is held. ---- */

static bool must_move(const struct link_member *member)
{
    return member->role == LINK_ROLE_IMPORTER ||
           (member->role == LINK_ROLE_EXPORTER &&
            xpud_module_get_info(member->module->load->module)->state_bytes > 0);
}

static ze_result_t move_modules(struct dynamic_link *link, struct module_load *load)
{
    for (uint32_t i = 0; i < link->count; i++) {
        const struct link_member *member = &link->members[i];
        if (must_move(member) && (member->module->is_in_use || member->module->is_linked))
            return build_log_fail(link->log, ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
                                  "module %u has been used or linked already, so its variables or "
                                  "imports cannot change; link all the modules first, in one call",
                                  i);
    }
    for (uint32_t i = 0; i < link->count; i++) {
        struct link_member *member = &link->members[i];
        if (must_move(member)) {
            member->old_load = member->module->load;
            member->module->load = handle_ref(load);
            member->module->is_linked = true;
        }
    }
    return ZE_RESULT_SUCCESS;
}

/* ---- The call ---- */

static ze_result_t link_parts(struct dynamic_link *link, struct module_code *const *parts,
                              size_t count)
{
    const ze_result_t refused = ZE_RESULT_ERROR_MODULE_LINK_FAILURE;
    xpud_context *context = link->members[0].module->context->backing;
    struct module_code *linked;
    ze_result_t result = module_code_link(context, parts, count, refused, &linked, link->log);
    if (result)
        return result;
    struct module_load *load;
    xpud_status status = module_load_new(context, linked, parts, count, &load);
    handle_unref(linked);
    if (status != XPUD_OK)
        return build_log_refusal(link->log, status, refused);
    records_lock();
    result = move_modules(link, load);
    records_unlock();
    handle_unref(load);
    return result;
}

static ze_result_t run_link(struct dynamic_link *link)
{
    records_lock();
    ze_result_t result = choose_parts(link);
    records_unlock();
    size_t count;
    struct module_code **parts = parts_of(link, &count);
    if (!result && count > 0)
        result = link_parts(link, parts, count);
    for (size_t i = 0; i < count; i++)
        handle_unref(parts[i]);
    buffer_fini(&link->parts);
    return result;
}

static ze_result_t link_modules(uint32_t count, ze_module_handle_t *modules, struct buffer *log)
{
    if (!modules)
        return result_null_pointer();
    for (uint32_t i = 0; i < count; i++) {
        if (!handle_is(modules[i], HANDLE_MODULE))
            return result_bad_handle();
        if (modules[i]->context != modules[0]->context)
            return build_log_fail(log, ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
                                  "module %u belongs to another context than module 0", i);
    }
    struct dynamic_link link = {calloc(count + 1ULL, sizeof *link.members), count, .log = log};
    if (!link.members)
        return result_no_memory();
    for (uint32_t i = 0; i < count; i++)
        link.members[i].module = modules[i];
    ze_result_t result = run_link(&link);
    for (uint32_t i = 0; i < count; i++)
        handle_unref(link.members[i].old_load);
    free(link.members);
    return result;
}

ze_result_t zeModuleDynamicLink(uint32_t numModules, ze_module_handle_t *phModules,
                                ze_module_build_log_handle_t *phLinkLog)
{
    struct buffer log = {0};
    ze_result_t result = link_modules(numModules, phModules, &log);
    build_log_finish(&log, phLinkLog);
    return result;
}
