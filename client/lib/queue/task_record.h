/*
 * The ring record of a host task. The worker must read a marker there if the task succeeded and an
 * abort if it failed, but later jobs are written behind the record before the task has run. So
 * submitting only reserves room, enough for either message. The record is packed once the outcome
 * is known, with Job.padding to make it fill that room exactly.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/limits.h"

/* What the record will say whatever the outcome. */
struct task_record {
    uint64_t submitted_ns;
    char label[LIMIT_LABEL_BYTES + 1];
};

/* The room to reserve in the ring. */
size_t task_record_size(const struct task_record *record);

/* Packs a marker, or an abort if `failed`, and returns its size: always task_record_size. */
size_t task_record_pack(const struct task_record *record, bool failed,
                        uint8_t packed[LIMIT_JOB_BYTES]);
