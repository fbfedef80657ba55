/* One frame of `xpuctl top`, as tables or as JSON. */
#pragma once

#include "client/xpuctl/output/json.h"
#include "client/xpuctl/status/activity.h"

/*
 * Prints a frame. It leaves out the least busy rows to fit in `max_lines`, and says how many; with
 * SIZE_MAX it prints all.
 */
bool frame_print(const struct activity *activity, size_t max_lines, FILE *out,
                 struct failure *failure);

/* Returns a frame as JSON. The activity's interval must not be 0. */
json_t *frame_json(const struct activity *activity);
