#include "daemon/compiler/frontend/features.h"

#include "proto/base/opencl_features.h"
#include "proto/base/util.h"

/* Sources test these to learn that they may use inline PTX. The pragmas declare the extension. */
static const char nvidia_header[] = "#define __NV_CL_C_VERSION 120\n"
                                    "#define cl_nv_pragma_unroll 1\n"
                                    "#pragma OPENCL EXTENSION cl_nv_pragma_unroll : begin\n"
                                    "#pragma OPENCL EXTENSION cl_nv_pragma_unroll : end\n";

static bool uses_our_library(const struct build_device *device)
{
    return device->kind == DEVICE_CPU || device->kind == DEVICE_NVIDIA;
}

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
        return uses_our_library(device);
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
        /* For OpenCL C 2.0 the header claims images, whatever clang was told. */
        bool is_claimed =
            feature->macro == MACRO_FROM_HEADER || feature->holders == FEATURE_WITH_IMAGES;
        if (is_claimed && !has_feature(device, feature))
            buffer_printf(header, "#undef %s\n", feature->name);
    }
    if (!uses_our_library(device))
        buffer_add_text(header, "#undef __IMAGE_SUPPORT__\n");
    if (device->kind == DEVICE_NVIDIA)
        buffer_add_text(header, nvidia_header);
}
