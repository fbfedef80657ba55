/* Defines what relaxed.h declares. */
#define RELAXED_BODY(...) {__VA_ARGS__}
#include "relaxed.h"
