/*
 * PoCL 3.1's binary of a program: a header, a description of each kernel, and the files of the
 * program's folder. Any thread may call these.
 */
#pragma once

#include "daemon/code/span.h"
#include "daemon/cpu_driver/base/kernel_code.h"
#include "proto/base/file.h"

#define POCL_FOLDER_NAME_BYTES 41

struct pocl_file {
    struct span kernel; /* the name of the kernel that it belongs to; empty for the program's own */
    struct span path;   /* in the program's folder, starting with '/' */
    struct span content;
};

typedef bool pocl_file_fn(void *data, const struct pocl_file *file, struct failure *failure);

/* The program's folder, under POCL_CACHE_DIR. It is a hash, as in "AB/CDEF". */
bool pocl_binary_folder(struct span binary, char name[POCL_FOLDER_NAME_BYTES],
                        struct failure *failure);

/* Calls `visit` for each file until one call fails. Kernels come in the program's order. */
bool pocl_binary_visit(struct span binary, pocl_file_fn *visit, void *data,
                       struct failure *failure);

/*
 * Fills in the name, the parameters, the local variables and the required group of each of its
 * `count` kernels. The caller frees their names and parameters, also after a failure.
 */
bool pocl_binary_describe_kernels(struct span binary, struct kernel_code *kernels, uint32_t count,
                                  struct failure *failure);

/*
 * A copy without the compiler's intermediate files. Its folder has another name, so PoCL never
 * takes a loaded copy for the finished work of a later compilation.
 */
bool pocl_binary_strip(struct span binary, struct blob *stripped, struct failure *failure);

/* Whether it is the LLVM bitcode from which a kernel's machine code was generated. */
bool pocl_file_is_final_bitcode(const struct pocl_file *file);

/* Whether it is the shared library that runs a kernel's work-groups, of any size. */
bool pocl_file_is_library(const struct pocl_file *file);
