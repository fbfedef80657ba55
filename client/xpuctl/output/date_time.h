/* Points in time as people write them, in the local time zone unless they name another. */
#pragma once

#include "proto/base/failure.h"
#include "proto/base/text.h"

/*
 * Reads a duration ago ("10min", "2h ago"), a time of today ("14:30"), an ISO 8601 date with or
 * without a time and a zone, or now, today or yesterday. The result is above 0, which a JobFilter
 * takes for no time at all.
 */
bool date_time_parse(const char *text, int64_t now_ns, int64_t *unix_ns, struct failure *failure);

/*
 * Parses a duration as text_parse_duration does, but requires a unit: 2026 is more likely a year
 * than seconds.
 */
bool date_time_parse_duration(const char *text, uint64_t *ns);

/* Formats a time in the local zone, as in "2026-03-01 14:30:00". */
struct short_text date_time_text(int64_t unix_ns);
