#include "client/cuda/session/account.h"

#include <pthread.h>

#include "client/cuda/session/connection.h"
#include "proto/base/refusals.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* So much stays charged for a moment after a free, so that small allocations need no request. */
#define KEPT_BYTES (4 * SLAB_UNIT_BYTES)

struct account {
    uint64_t used_bytes;
    uint64_t told_bytes;    /* what the daemon was last told */
    uint64_t granted_bytes; /* the part of that which it was asked for, and allowed */
    uint32_t contexts;
    bool is_suspended;
    uint64_t limit_bytes; /* as the daemon last gave it; 0 if it never has */
    uint64_t free_bytes;  /* beyond `told_bytes` */
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct account accounts[MAX_ORDINALS];

void account_lock(void)
{
    pthread_mutex_lock(&lock);
}

void account_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static uint64_t whole_units(uint64_t bytes)
{
    return round_up(bytes, SLAB_UNIT_BYTES);
}

/* Decides in the place of a daemon that is absent, or does not have the device. */
static bool decide_alone(struct account *account, uint64_t bytes, bool is_held,
                         struct failure *failure)
{
    uint64_t most = account->told_bytes + account->free_bytes;
    if (!is_held && account->limit_bytes && bytes > most)
        return fail(failure, LIMIT, "the daemon is absent, and last allowed this process %s",
                    text_bytes(most).text);
    account->free_bytes = most - MIN(bytes, most);
    return true;
}

/* Says that the program has `bytes`, or unless `is_held`, asks whether it may. */
static bool send_amount(struct device *device, uint64_t bytes, bool is_held,
                        struct failure *failure)
{
    struct account *account = &accounts[device->ordinal];
    Xpud__ChargeProgram message = XPUD__CHARGE_PROGRAM__INIT;
    message.device_uuid = device_uuid_bytes(device);
    message.bytes = bytes;
    message.contexts = account->contexts;
    message.held = is_held;
    message.suspended = account->is_suspended;
    struct link_call call = {.request = XPUD__REQUEST__INIT,
                             .expect = XPUD__REPLY__BODY_PROGRAM_MEMORY};
    call.request.body_case = XPUD__REQUEST__BODY_CHARGE_PROGRAM;
    call.request.charge_program = &message;

    bool ok = connection_call(&call, failure);
    if (ok) {
        account->limit_bytes = call.reply->program_memory->limit_bytes;
        account->free_bytes = call.reply->program_memory->free_bytes;
    } else if (is_held || failure->code == XPUD__CODE__NO_DAEMON ||
               failure->code == XPUD__CODE__NO_DEVICE) {
        ok = decide_alone(account, bytes, is_held, failure);
    }
    link_call_fini(&call);
    if (ok) {
        account->told_bytes = bytes;
        account->granted_bytes = is_held ? MIN(account->granted_bytes, bytes) : bytes;
    }
    return ok;
}

static void tell(struct device *device)
{
    struct failure ignored;
    send_amount(device, whole_units(accounts[device->ordinal].used_bytes), true, &ignored);
}

static enum cu_result ask(struct device *device, uint64_t bytes)
{
    struct failure failure;
    if (send_amount(device, whole_units(bytes), false, &failure))
        return CU_OK;
    refusal_note(failure.message);
    return failure.code == XPUD__CODE__DENIED ? CU_NOT_PERMITTED : CU_OUT_OF_MEMORY;
}

enum cu_result account_charge(struct device *device, uint64_t bytes)
{
    struct account *account = &accounts[device->ordinal];
    if (device_is_dismissed(device))
        return CU_NOT_PERMITTED;
    if (bytes > LIMIT_PROGRAM_BYTES)
        return CU_OUT_OF_MEMORY;
    account_lock();
    uint64_t wanted = account->used_bytes + bytes;
    enum cu_result result = wanted <= account->granted_bytes ? CU_OK : ask(device, wanted);
    if (result == CU_OK)
        account->used_bytes = wanted;
    account_unlock();
    return result;
}

void account_charge_held(struct device *device, uint64_t bytes)
{
    struct account *account = &accounts[device->ordinal];
    account_lock();
    account->used_bytes += bytes;
    if (account->used_bytes > account->told_bytes)
        tell(device);
    account_unlock();
}

void account_refund(struct device *device, uint64_t bytes)
{
    struct account *account = &accounts[device->ordinal];
    account_lock();
    account->used_bytes -= bytes;
    if (account->told_bytes > account->used_bytes + KEPT_BYTES)
        tell(device);
    account_unlock();
}

enum cu_result account_add_context(struct device *device)
{
    struct account *account = &accounts[device->ordinal];
    if (device_is_dismissed(device))
        return CU_NOT_PERMITTED;
    account_lock();
    account->contexts++;
    enum cu_result result = ask(device, account->used_bytes);
    account->contexts -= result != CU_OK;
    account_unlock();
    return result;
}

void account_add_held_context(struct device *device)
{
    account_lock();
    accounts[device->ordinal].contexts++;
    tell(device);
    account_unlock();
}

void account_remove_context(struct device *device)
{
    account_lock();
    accounts[device->ordinal].contexts--;
    tell(device);
    account_unlock();
}

bool account_has_context(const struct device *device)
{
    account_lock();
    bool has_context = accounts[device->ordinal].contexts > 0;
    account_unlock();
    return has_context;
}

void account_limit_sizes(struct device *device, size_t *available, size_t *total)
{
    const struct account *account = &accounts[device->ordinal];
    account_lock();
    tell(device);
    if (account->limit_bytes && total)
        *total = MIN(*total, account->limit_bytes);
    if (account->limit_bytes && available)
        *available = MIN(*available, MIN(account->free_bytes, account->limit_bytes));
    account_unlock();
}

void account_settle(struct device *device)
{
    const struct account *account = &accounts[device->ordinal];
    account_lock();
    if (account->told_bytes > whole_units(account->used_bytes))
        tell(device);
    account_unlock();
}

void account_repeat(struct device *device)
{
    account_lock();
    tell(device);
    account_unlock();
}

void account_suspend(struct device *device)
{
    account_lock();
    accounts[device->ordinal].is_suspended = true;
    tell(device);
    account_unlock();
}

bool account_resume(struct device *device, struct failure *failure)
{
    struct account *account = &accounts[device->ordinal];
    account_lock();
    account->is_suspended = false;
    bool has_nothing = account->contexts == 0 && account->used_bytes == 0;
    bool ok = send_amount(device, whole_units(account->used_bytes), has_nothing, failure);
    account->is_suspended = !ok;
    account_unlock();
    return ok;
}
