/*
 * Chooses the launches that time themselves, as daemon/code/ptx_convention.h describes. That is
 * quicker than events and more exact, but it keeps each block on its multiprocessor for most of a
 * microsecond longer. So a launch does it only if its blocks fill the GPU no more than a few times.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/code/ptx_convention.h"

/*
 * What such a launch adds to its dynamic shared memory. The count of threads is the last word, so
 * that a kernel which writes just past its local memory does not meet it.
 */
#define SELF_TIMING_SHARED_BYTES 128

bool self_timing_suits(const struct backend_job *job);
