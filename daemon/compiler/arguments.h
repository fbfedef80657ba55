/* Parses the command line that daemon/tools/compile.h describes. */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/guard.h"
#include "daemon/tools/compile.h"

enum compile_job {
    JOB_MODULE,
    JOB_LAZY_MODULE,
    JOB_KERNEL,
    JOB_BUNDLE,
    JOB_SPIRV,
    JOB_PORTABLE,
    JOB_SPIRV_OF_MODULE,
    JOB_SPARE, /* the job comes later */
};

struct compile_arguments {
    enum compile_job job;
    struct kernel_batch kernels; /* for JOB_KERNEL */
    struct build_device device;
    const char *cache_dir;
    bool only_cached;
    struct guard_limits limits;
};

extern const char compile_usage[];

bool arguments_parse(int argc, char **argv, struct compile_arguments *arguments);
