#include "client/cuda/session/context.h"

#include <stdlib.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/session/account.h"
#include "client/cuda/session/connection.h"
#include "proto/base/map.h"

struct known_context {
    struct device *device;
    bool is_charged;
};

static struct map contexts; /* guarded by the account lock */
static void (*on_added)(struct device *device);

void context_on_added(void (*added)(struct device *device))
{
    on_added = added;
}

static void insert(struct cu_context *handle, struct device *device, bool is_charged)
{
    struct known_context *context = malloc(sizeof *context);
    if (!context || map_find(&contexts, (uintptr_t)handle) ||
        !map_insert(&contexts, (uintptr_t)handle, context)) {
        free(context);
        if (is_charged)
            account_remove_context(device);
        return;
    }
    *context = (struct known_context){device, is_charged};
    on_added(device);
}

void context_add(struct cu_context *handle, struct device *device)
{
    account_lock();
    insert(handle, device, true);
    account_unlock();
}

void context_remove(struct cu_context *handle)
{
    account_lock();
    struct known_context *context = map_remove(&contexts, (uintptr_t)handle);
    if (context && context->is_charged)
        account_remove_context(context->device);
    account_unlock();
    free(context);
}

static struct device *find(struct cu_context *handle)
{
    if (!device_any_known())
        return NULL;
    account_lock();
    const struct known_context *context = map_find(&contexts, (uintptr_t)handle);
    struct device *device = context ? context->device : NULL;
    account_unlock();
    return device;
}

/* Beside a context that is charged, this one is most likely a part of it. */
static struct device *discover(struct cu_context *handle)
{
    struct device *device = device_get(driver_context_ordinal(handle));
    if (!device)
        return NULL;
    connection_renew();
    account_lock();
    bool is_first = !account_has_context(device);
    if (is_first)
        account_add_held_context(device);
    insert(handle, device, is_first);
    account_unlock();
    return device;
}

struct device *context_device(struct cu_context *handle)
{
    if (!handle)
        return NULL;
    struct device *device = find(handle);
    return device ? device : discover(handle);
}
