/* The small text files of /proc and /sys. A function that returns int gives 0 or an errno value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads as much of the start of `path`/`name` as fits, or of `path` itself if `name` is NULL. */
int sensor_file_read(const char *path, const char *name, char *text, size_t capacity);

/* The same, for a file that holds one whole number. */
int sensor_file_read_number(const char *path, const char *name, int64_t *number);

/* Reads a whole number after any spaces, and moves `*text` past it. */
bool sensor_parse_number(const char **text, int64_t *number);

typedef int sensor_visit_fn(const char *path, void *data);

/* Visits each match in order, until one fails. Only the pattern's last name has wildcards. */
int sensor_files_visit(const char *folder, const char *pattern, sensor_visit_fn *visit, void *data);
