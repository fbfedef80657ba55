/* The protocol's version, and every limit that a peer can meet. See also docs/limits.md. */
#pragma once

#define RELEASE_VERSION "0.3.0"
#define PROTOCOL_VERSION 3

#define UUID_BYTES 16

/* A slab's size and address are multiples of this: the mapping unit of the GPUs we know. */
#define SLAB_UNIT_BYTES (2ULL << 20)

#define LIMIT_PACKET_BYTES (64U << 10)
#define LIMIT_PACKET_FDS 4
#define LIMIT_REPLY_BYTES (64U << 20)

#define LIMIT_MODULE_BYTES (64U << 20) /* a packed ModuleSource */
#define LIMIT_COMPILED_BYTES (256U << 20)
#define LIMIT_BUILD_LOG_BYTES (256U << 10)
#define LIMIT_HEADERS 1024
#define LIMIT_NAME_EXPANSIONS 65536 /* of the macros in all of a source's header names */
#define LIMIT_NAME_TOKENS (16 << 20)
#define LIMIT_KERNELS 4096
#define LIMIT_KERNEL_NAME_BYTES 4096
#define LIMIT_READABLE_NAME_BYTES 160 /* of a C++ kernel, as it is shown */
#define LIMIT_NAME_BYTES 255
#define LIMIT_LABEL_BYTES 63

#define LIMIT_JOB_BYTES (8U << 10)
#define LIMIT_ARGS 256
#define LIMIT_ARG_BYTES 4096
#define LIMIT_PATTERN_BYTES 128

/* Each `local` argument has the largest alignment of an OpenCL C type, that of long16. */
#define LOCAL_ARG_ALIGNMENT 128

#define LIMIT_OUTPUT_BYTES (1U << 20)             /* what one job prints */
#define LIMIT_COMPLETION_OUTPUT_BYTES (60U << 10) /* of one job, so that it fits in a packet */

/* What a SYCL kernel prints first when an assert fails. */
#define FAILED_ASSERT_TEXT "xpud: a kernel's assertion failed: "

#define LIMIT_QUEUE_RECORDINGS 128
#define LIMIT_RECORDING_STEPS 4096
#define LIMIT_RECORDING_BYTES (1U << 20)   /* its packed steps */
#define LIMIT_RECORDING_COUNTER_STEPS 1024 /* so that a replay's jobs all fit in the ring */

#define LIMIT_SET_COUNTERS 65536
#define LIMIT_TENANT_COUNTERS (1 << 20) /* 64 MiB */

/* Of a CUDA program, on one device. */
#define LIMIT_PROGRAM_BYTES (1ULL << 48)
#define LIMIT_PROGRAM_CONTEXTS 4096
#define LIMIT_PROGRAM_KERNELS 4096 /* that are counted under their own names */
#define LIMIT_TIMED_KERNELS 512    /* in one report */

#define LIMIT_CLIENTS 4096
#define LIMIT_PENDING_REQUESTS 256 /* of one client; it is not read from while it has more */
#define LIMIT_QUEUED_REPLIES 1024
#define LIMIT_QUEUED_REPLY_BYTES (2U << 20)
#define LIMIT_QUEUED_REPLY_FDS 16
#define LIMIT_CLIENT_CONTEXTS 64
#define LIMIT_CLIENT_BUDGETS 8 /* of memory, one within another */
#define LIMIT_CONTEXT_QUEUES 256
#define LIMIT_CONTEXT_MODULES 4096
#define LIMIT_CONTEXT_SLABS 16384
#define LIMIT_CONTEXT_COUNTER_SETS 4096
#define LIMIT_TENANT_BUFFERS 4096
#define LIMIT_LISTED_JOBS 10000
#define LIMIT_DEVICE_PROCESSES 1024 /* that a driver lists for one device */
#define LIMIT_PROFILE_ROWS 10000

/* Of one program-scope variable. The compiler keeps a type's size in 32 bits. */
#define LIMIT_VARIABLE_BYTES ((4ULL << 30) - 2)
