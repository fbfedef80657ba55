/*
 * Compilers that are started before they have a job. Making a sandbox and loading LLVM and clang
 * takes longer than compiling a small source, and a program that builds one source usually builds
 * more. A spare compiler is confined as any other, serves one tenant and device, and does one job.
 */
#pragma once

#include "daemon/supervisor/workers/worker.h"
#include "daemon/tools/compile.h"

/* Starts one for the worker's tenant and device, unless they have two or `most` exist in all. */
void spare_compiler_start(const struct worker *worker, size_t most);

/*
 * Gives a job to the spare compiler of the worker's tenant and device, and returns its process,
 * which then behaves as if child_spawn had started it with `spec`. `files->source` is the job's
 * input, and the other two files are opened. Returns NULL if the caller has to start a compiler.
 */
struct child *spare_compiler_take(const struct worker *worker, const struct child_spec *spec,
                                  struct compile_files *files);

void spare_compiler_end(const struct worker *worker);
void spare_compiler_end_all(struct worker_table *table);
