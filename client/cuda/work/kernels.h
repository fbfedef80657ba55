/* Counts launches by kernel, in the table of each device's page. For any thread. */
#pragma once

#include "client/cuda/driver/api.h"
#include "client/cuda/session/device.h"

/* Counts a launch that the driver has accepted. */
void kernels_count(struct device *device, struct cu_function *function);

/* Returns the entry of the kernel that has this symbol. */
uint32_t kernels_find(struct device *device, const char *symbol);

/* Forgets what each handle stands for, since code has been unloaded and the handles may return. */
void kernels_forget_handles(void);

/*
 * While kernels are timed, their launches are counted aside, and kernels_note_timed takes one off
 * for each that was reported with its time. When timing ends, the rest go into the page after all.
 */
void kernels_set_timed(bool is_timed);
bool kernels_are_timed(void);
void kernels_note_timed(struct device *device, const uint32_t *entries, size_t count);
