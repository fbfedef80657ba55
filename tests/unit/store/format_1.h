/* A database of format 1, as SQL. Such files exist, so neither text may ever change. */
#pragma once

extern const char format_1_schema[];

/* Four jobs in one minute of 2023-11-14, and from the day before only a summary of 200 and a gap.
 */
extern const char format_1_rows[];
