#include "client/opencl/memory/sampler.h"

#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/platform/answer.h"
#include "proto/base/image.h"

/* In the order of their names' numbers, which start at CL_SAMPLER_NORMALIZED_COORDS. */
enum sampler_setting {
    NORMALIZED,
    ADDRESSING,
    FILTER,
    SETTING_COUNT
};

struct _cl_sampler {
    struct object object;
    cl_context context;
    cl_sampler_properties settings[SETTING_COUNT];
    cl_sampler_properties properties[2 * SETTING_COUNT + 1]; /* a copy of the program's list */
    size_t properties_size;
};

uint32_t sampler_bits(cl_sampler sampler)
{
    /* In the order of the modes' numbers. */
    static const uint32_t addressing[] = {SAMPLER_ADDRESS_NONE, SAMPLER_CLAMP_TO_EDGE,
                                          SAMPLER_CLAMP, SAMPLER_REPEAT, SAMPLER_MIRRORED_REPEAT};
    return (sampler->settings[NORMALIZED] ? SAMPLER_NORMALIZED : 0) |
           addressing[sampler->settings[ADDRESSING] - CL_ADDRESS_NONE] |
           (sampler->settings[FILTER] == CL_FILTER_LINEAR ? SAMPLER_LINEAR : SAMPLER_NEAREST);
}

static void sampler_destroy(struct object *object)
{
    cl_sampler sampler = (cl_sampler)object;
    object_unref(sampler->context);
    free(sampler);
}

/* False if a name is unknown, or comes twice. */
static bool read_properties(cl_sampler sampler, const cl_sampler_properties *properties)
{
    bool seen[SETTING_COUNT] = {0};
    size_t count = 0;
    for (; properties[count]; count += 2) {
        cl_sampler_properties setting = properties[count] - CL_SAMPLER_NORMALIZED_COORDS;
        if (setting >= SETTING_COUNT || seen[setting])
            return false;
        seen[setting] = true;
        sampler->settings[setting] = properties[count + 1];
    }
    sampler->properties_size = (count + 1) * sizeof *properties;
    memcpy(sampler->properties, properties, sampler->properties_size);
    return true;
}

/* The two modes that repeat the image need normalized coordinates. */
static bool settings_are_valid(const cl_sampler_properties *settings)
{
    cl_addressing_mode last = settings[NORMALIZED] ? CL_ADDRESS_MIRRORED_REPEAT : CL_ADDRESS_CLAMP;
    return settings[NORMALIZED] <= CL_TRUE && settings[ADDRESSING] >= CL_ADDRESS_NONE &&
           settings[ADDRESSING] <= last &&
           (settings[FILTER] == CL_FILTER_NEAREST || settings[FILTER] == CL_FILTER_LINEAR);
}

/* `properties` may be NULL, and overrides the three settings before it. */
static cl_sampler sampler_new(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                              cl_filter_mode filter, const cl_sampler_properties *properties,
                              cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if (!context_has_images(context))
        return object_or_error(
            NULL,
            context_refuse(context, CL_INVALID_OPERATION, "no device of the context has samplers"),
            errcode_ret);
    cl_sampler sampler = malloc(sizeof *sampler);
    if (!sampler)
        return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    *sampler = (struct _cl_sampler){.settings = {normalized, addressing, filter}};
    if ((properties && !read_properties(sampler, properties)) ||
        !settings_are_valid(sampler->settings)) {
        free(sampler);
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    }
    object_init(&sampler->object, OBJECT_SAMPLER, sampler_destroy);
    sampler->context = object_ref(context);
    return object_or_error(sampler, CL_SUCCESS, errcode_ret);
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalized_coords,
                           cl_addressing_mode addressing_mode, cl_filter_mode filter_mode,
                           cl_int *errcode_ret)
{
    return sampler_new(context, normalized_coords, addressing_mode, filter_mode, NULL, errcode_ret);
}

cl_sampler clCreateSamplerWithProperties(cl_context context,
                                         const cl_sampler_properties *sampler_properties,
                                         cl_int *errcode_ret)
{
    return sampler_new(context, CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, sampler_properties,
                       errcode_ret);
}

cl_int clRetainSampler(cl_sampler sampler)
{
    return object_retain(sampler, OBJECT_SAMPLER);
}

cl_int clReleaseSampler(cl_sampler sampler)
{
    return object_release(sampler, OBJECT_SAMPLER);
}

cl_int clGetSamplerInfo(cl_sampler sampler, cl_sampler_info param_name, size_t param_value_size,
                        void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(sampler, OBJECT_SAMPLER))
        return CL_INVALID_SAMPLER;
    switch (param_name) {
    case CL_SAMPLER_REFERENCE_COUNT:
        return answer_uint(answer, sampler->object.user_refs);
    case CL_SAMPLER_CONTEXT:
        return answer_pointer(answer, sampler->context);
    case CL_SAMPLER_NORMALIZED_COORDS:
    case CL_SAMPLER_ADDRESSING_MODE:
    case CL_SAMPLER_FILTER_MODE:
        return answer_uint(answer,
                           (cl_uint)sampler->settings[param_name - CL_SAMPLER_NORMALIZED_COORDS]);
    case CL_SAMPLER_PROPERTIES:
        return answer_bytes(answer, sampler->properties, sampler->properties_size);
    default:
        return CL_INVALID_VALUE;
    }
}
