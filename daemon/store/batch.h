/*
 * The records of one transaction. The loop fills a batch and the writer then reads it. Each origin
 * and kernel name is kept once, so the writer looks it up once, and no cache outlives the batch.
 */
#pragma once

#include "daemon/common/job_record.h"
#include "proto/list.h"

#define BATCH_ROWS 4096
#define BATCH_NAMES 1024 /* origins, and as many kernels */
#define BATCH_TEXT_BYTES (256U << 10)

struct batch_row {
    struct job_record record; /* its pointers lead into the batch */
    uint16_t origin;
    uint16_t kernel; /* if the record has one */
};

struct batch {
    struct list link;
    size_t row_count;
    size_t origin_count;
    size_t kernel_count;
    size_t text_bytes;
    uint16_t origin_slots[2 * BATCH_NAMES]; /* hash tables: an index plus one, or 0 */
    uint16_t kernel_slots[2 * BATCH_NAMES];
    struct job_origin origins[BATCH_NAMES];
    const char *kernels[BATCH_NAMES];
    struct batch_row rows[BATCH_ROWS];
    char text[BATCH_TEXT_BYTES];
};

/* To be freed with free(). NULL when out of memory. */
struct batch *batch_new(void);

/* Copies the record and its strings. False if there is no room. */
bool batch_add(struct batch *batch, const struct job_record *record);
