/* The extensions and OpenCL C features that a device reports, from proto/base/opencl_features.h. */
#pragma once

#include "client/opencl/platform/answer.h"

/* With a NULL `device`, this lists the platform's extensions: those that every device has. */
cl_int features_answer_extensions(struct info_answer answer, cl_device_id device,
                                  bool with_versions);

cl_int features_answer_language(struct info_answer answer, cl_device_id device);

bool device_has_float_atomics(cl_device_id device);
bool device_has_images(cl_device_id device);

/* The largest images, in pixels or layers. */
#define MAX_IMAGE_SIDE 32768
#define MAX_IMAGE_SIDE_3D 16384
#define MAX_IMAGE_LAYERS 2048
#define MAX_IMAGE_BUFFER_PIXELS (1 << 27)
