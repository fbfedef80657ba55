#include "client/opencl/platform/features.h"

#include <stdio.h>
#include <string.h>

#include "client/opencl/platform/device.h"
#include "proto/base/opencl_features.h"
#include "proto/base/util.h"

/* xpud's own library of built-in functions has them, and Intel's GPUs do not use that library. */
bool device_has_float_atomics(cl_device_id device)
{
    return device->type == CL_DEVICE_TYPE_CPU || device_is_nvidia(device);
}

/* The same library has the functions that read and write images. */
bool device_has_images(cl_device_id device)
{
    return device_has_float_atomics(device);
}

static bool has_feature(cl_device_id device, const struct opencl_feature *feature)
{
    switch (feature->holders) {
    case FEATURE_ALWAYS:
        return true;
    case FEATURE_WITH_HALF:
        return device && device_has_halves(device);
    case FEATURE_WITH_DOUBLE:
        return device && device_has_doubles(device);
    case FEATURE_WITH_FLOAT_ATOMICS:
        return device && device_has_float_atomics(device);
    case FEATURE_WITH_IMAGES:
        return device && device_has_images(device);
    case FEATURE_ON_NVIDIA:
        return device && device_is_nvidia(device);
    default:
        return false;
    }
}

/* Copies the device's features that start with `prefix` into the zeroed `list`, and counts them. */
static size_t select_features(const char *prefix, cl_device_id device, cl_version version,
                              cl_name_version *list)
{
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(opencl_features); i++) {
        const struct opencl_feature *feature = &opencl_features[i];
        if (strncmp(feature->name, prefix, strlen(prefix)) != 0 || !has_feature(device, feature))
            continue;
        list[count].version = version;
        snprintf(list[count++].name, sizeof list->name, "%s", feature->name);
    }
    return count;
}

cl_int features_answer_extensions(struct info_answer answer, cl_device_id device,
                                  bool with_versions)
{
    cl_name_version list[LENGTH(opencl_features)] = {0};
    size_t count = select_features("cl_", device, CL_MAKE_VERSION(1, 0, 0), list);
    if (with_versions)
        return answer_bytes(answer, list, count * sizeof *list);
    char text[sizeof list] = "";
    char *end = text;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? " " : ""), list[i].name);
    return answer_text(answer, text);
}

cl_int features_answer_language(struct info_answer answer, cl_device_id device)
{
    cl_name_version list[LENGTH(opencl_features)] = {0};
    size_t count = select_features("__opencl_c_", device, CL_MAKE_VERSION(3, 0, 0), list);
    return answer_bytes(answer, list, count * sizeof *list);
}
