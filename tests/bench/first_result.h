/* The new process of the first-result experiment, which is this program again. */
#pragma once

#include "proto/failure.h"

/* xpud-bench --first-result SIDE FOLDER UUID */
#define FIRST_RESULT_OPTION "--first-result"
#define FIRST_RESULT_ARGS 3

/* Writes two times to standard output, for the experiment alone to read. */
bool first_result_child(char *const args[FIRST_RESULT_ARGS], struct failure *failure);
