/* Configuration files made from text, in the test's scratch folder. */
#pragma once

#include "tests/support/test.h"

#include "daemon/config/config.h"

/* Fails the test if the text is refused. */
struct config *sample_read(const char *text);

/* Fails the test unless the file is refused at that line, in words that include `cause`. */
void sample_assert_refused(const char *text, size_t size, unsigned line, const char *cause);
