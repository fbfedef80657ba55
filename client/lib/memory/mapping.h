/*
 * The slabs that this process has mapped. They are counted, because two of its contexts may hold
 * one named buffer. Device memory is mapped too, with no access, so that nothing else in the
 * process can have its addresses and a stray read faults.
 */
#pragma once

#include "proto/base/failure.h"

/* For a lease: 0, or where to look if a sanitizer has taken the usual addresses. */
uint64_t mapping_lowest_address(void);

/* `fd` is -1 for device memory. The code is EXISTS if something else is at the address. */
bool mapping_ref(const Xpud__Slab *slab, int fd, struct failure *failure);
void mapping_unref(uint64_t address);
