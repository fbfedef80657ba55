/* An OpenCL sampler. It holds nothing on a device: a kernel is given its settings as bits. */
#pragma once

#include "client/opencl/platform/object.h"

/* Returns the SAMPLER_ bits of proto/base/image.h. */
uint32_t sampler_bits(cl_sampler sampler);
