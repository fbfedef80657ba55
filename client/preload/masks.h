/*
 * Keeps SIGSEGV out of every signal mask. SIGSTKFLT, which Linux never sends, stands in for it: it
 * is blocked wherever the program believes SIGSEGV to be. So the program reads back the masks that
 * it set, and new threads and siglongjmp carry the belief along.
 */
#pragma once

#include <signal.h>

#define SIGSEGV_STAND_IN SIGSTKFLT

/* These turn the program's mask into the one that the kernel gets, and back. */
void mask_to_kernel(sigset_t *mask);
void mask_to_program(sigset_t *mask);

/* Translates this thread's mask, which may have been set behind this library's back. */
void mask_translate_present(void);
