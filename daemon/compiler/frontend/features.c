#include "daemon/compiler/frontend/features.h"

#include "proto/base/opencl_features.h"
#include "proto/base/util.h"

/* A bundle is compiled with the features that all devices have. */
static bool has_feature(const struct build_device *device, const struct opencl_feature *feature)
{
    switch (feature->holders) {
    case FEATURE_ALWAYS:
    case FEATURE_WITH_HALF:
        return true;
    case FEATURE_WITH_DOUBLE:
        return !device->lacks_double;
    case FEATURE_WITH_FLOAT_ATOMICS:
    case FEATURE_WITH_IMAGES:
        return device->kind == DEVICE_CPU || device->kind == DEVICE_NVIDIA;
    default:
        return false;
    }
}

void features_add_option(const struct build_device *device, struct buffer *option)
{
    buffer_add_text(option, "-cl-ext=-all");
    for (size_t i = 0; i < LENGTH(opencl_features); i++) {
        const struct opencl_feature *feature = &opencl_features[i];
        if (feature->macro == MACRO_FROM_CLANG && has_feature(device, feature))
            buffer_printf(option, ",+%s", feature->name);
    }
}

void features_add_header(const struct build_device *device, struct buffer *header)
{
    for (size_t i = 0; i < LENGTH(opencl_features); i++) {
        const struct opencl_feature *feature = &opencl_features[i];
        if (feature->macro == MACRO_FROM_HEADER && !has_feature(device, feature))
            buffer_printf(header, "#undef %s\n", feature->name);
    }
}
