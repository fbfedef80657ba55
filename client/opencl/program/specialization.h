/*
 * A program's specialization constants. Setting one changes its default value in a copy of the
 * program's SPIR-V, so the value goes with the code into builds, links and binaries alike.
 */
#pragma once

#include "client/opencl/program/program.h"

/* Copies a program's IL, with the constants that have been set so far. False if malloc fails. */
bool copy_specialized_il(cl_program program, struct program_code *code);
