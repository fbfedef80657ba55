#include "daemon/compiler/jobs/generate.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/base/signature.h"
#include "daemon/compiler/frontend/plugin.h"

struct generator {
    struct build_context *build;
    const struct generate_request *request;
    const struct codegen *codegen;
};

static bool make_image(const struct generator *generator, Xpud__Kernel **kernels, size_t count,
                       struct blob *image, struct failure *failure)
{
    const struct generate_request *request = generator->request;
    const struct codegen_request codegen_request = {request->target, request->bitcode, kernels,
                                                    count, generator->build->scratch};
    struct blob code = {0};
    bool has_state = request->signatures->state != NULL;
    /* The code generator takes signatures without the state's parameter. */
    for (size_t i = 0; i < count; i++)
        kernels[i]->n_params -= has_state;
    bool ok = generator->codegen->generate(&codegen_request, &code, failure);
    for (size_t i = 0; i < count; i++)
        kernels[i]->n_params += has_state;
    if (ok && !request->finish) {
        *image = code;
        return true;
    }
    ok = ok && request->finish(generator->build, &code, image, failure);
    blob_fini(&code);
    return ok;
}

/* The other codes mean trouble with the host or the device, which would meet every kernel. */
static bool may_be_one_kernels(const struct failure *failure)
{
    return failure->code == XPUD__CODE__BUILD_FAILED || failure->code == XPUD__CODE__UNSUPPORTED ||
           failure->code == XPUD__CODE__LIMIT;
}

/* Removes the kernels that have failed from a list, and returns how many are left. */
static size_t drop_failed(Xpud__Kernel **kernels, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!kernels[i]->failure)
            kernels[kept++] = kernels[i];
    }
    return kept;
}

/*
 * Sets `failure` in some of the kernels, which have just failed together. The code generator does
 * that itself where it knows them. Otherwise they are found by trying each half of the list.
 */
// NOLINTNEXTLINE(misc-no-recursion): each level halves the list
static bool find_failing(const struct generator *generator, Xpud__Kernel **kernels, size_t count,
                         struct failure *failure)
{
    if (!may_be_one_kernels(failure))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (kernels[i]->failure)
            return true;
    }
    if (count == 1)
        return signature_set_failure(kernels[0], failure, failure);
    const size_t bounds[] = {0, count / 2, count};
    for (size_t half = 0; half < 2 && count > 0; half++) {
        Xpud__Kernel **part = kernels + bounds[half];
        size_t size = bounds[half + 1] - bounds[half];
        struct blob image = {0};
        struct failure reason;
        bool made = make_image(generator, part, size, &image, &reason);
        blob_fini(&image);
        if (!made && !find_failing(generator, part, size, &reason)) {
            *failure = reason;
            return false;
        }
    }
    return true;
}

static bool make_the_rest(const struct generator *generator, Xpud__Kernel **kernels, size_t count,
                          struct blob *image, struct failure *failure)
{
    const struct generate_request *request = generator->request;
    count = drop_failed(kernels, count);
    while (count > 0 || request->signatures->n_kernels == 0) {
        if (make_image(generator, kernels, count, image, failure))
            return true;
        if (!find_failing(generator, kernels, count, failure))
            return false;
        size_t left = drop_failed(kernels, count);
        if (left == count)
            return false;
        count = left;
    }
    failure_from_message(failure, request->signatures->kernels[0]->failure);
    return false;
}

bool generate_image(struct build_context *build, const struct generate_request *request,
                    struct blob *image, struct failure *failure)
{
    *image = (struct blob){0};
    const struct generator generator = {build, request, plugin_get(failure)};
    if (!generator.codegen)
        return false;
    size_t count = request->signatures->n_kernels;
    Xpud__Kernel **kernels = calloc(count + 1, sizeof *kernels);
    if (!kernels)
        return fail_no_memory(failure);
    for (size_t i = 0; i < count; i++)
        kernels[i] = request->signatures->kernels[i];
    bool ok = make_the_rest(&generator, kernels, count, image, failure);
    free(kernels);
    for (size_t i = 0; ok && i < count; i++) {
        if (request->signatures->kernels[i]->failure)
            build_warn(build, request->signatures->kernels[i]->failure->message);
    }
    return ok;
}
