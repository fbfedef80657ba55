/* The linker sends the project's own allocations here, so that a test can make one fail. */
#pragma once

/* Counts down; the allocation that takes it to 0 fails. */
extern unsigned allocations_until_failure;
