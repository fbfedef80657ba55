/* Tells the formats of a module apart by content, and names the things that are none of them. */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/failure.h"

enum format {
    FORMAT_OPENCL_C,
    FORMAT_SPIRV,
    FORMAT_PTX,
    FORMAT_BUNDLE,
};

bool format_is_spirv(struct span content);

bool format_detect(struct span content, enum format *format, struct failure *failure);
