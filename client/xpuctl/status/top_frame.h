/* One picture of `xpuctl top`, as tables or as JSON. */
#pragma once

#include "client/xpuctl/output/json.h"
#include "client/xpuctl/status/activity.h"

/* Leaves out the least busy rows to fit in `max_lines`, and says how many. SIZE_MAX has all. */
bool frame_print(const struct activity *activity, size_t max_lines, FILE *out,
                 struct failure *failure);

/* For an activity that has an interval. */
json_t *frame_json(const struct activity *activity);
