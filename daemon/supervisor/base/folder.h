/*
 * Finds out whether a folder can be written. These calls wait for the disk, so they must not run on
 * the loop.
 */
#pragma once

/* Returns the errno that says why the folder cannot be written, or 0 if it can. */
int folder_check_writable(const char *path);

/* Creates the folder if it is missing, and then returns what folder_check_writable does. */
int folder_make_writable(const char *path);

/* Puts such an errno into words for an operator, as in "the disk is full". */
const char *folder_error_text(int error);
