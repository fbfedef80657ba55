#include "daemon/cpu_driver/parking.h"

#include <pthread.h>

#include "daemon/cpu_driver/pocl.h"
#include "proto/base/util.h"

/* Parking a thread costs about as much as a launch, so only a run of commands repays it. */
#define MIN_STREAK 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static unsigned parked;  /* or on their way there; under the lock */
static unsigned allowed; /* changed under the lock */

static unsigned streak; /* commands in a row that have left more threads spare than are parked */

static void stay_parked(UNUSED void *data)
{
    pthread_mutex_lock(&lock);
    while (parked <= allowed)
        pthread_cond_wait(&released, &lock);
    parked--;
    pthread_mutex_unlock(&lock);
}

/* Returns how many more have to be sent, which count as parked from now. */
static unsigned allow(unsigned count)
{
    pthread_mutex_lock(&lock);
    allowed = count;
    unsigned missing = count - MIN(parked, count);
    parked += missing;
    if (parked > allowed)
        pthread_cond_broadcast(&released);
    pthread_mutex_unlock(&lock);
    return missing;
}

static void park(unsigned count)
{
    unsigned missing = allow(count);
    while (missing > 0 && pocl_call(stay_parked))
        missing--;
    pthread_mutex_lock(&lock);
    parked -= missing;
    allowed -= missing;
    pthread_mutex_unlock(&lock);
}

void parking_make_room(unsigned wanted)
{
    /* Later releases can be built to run all commands on one thread, which must not be parked. */
    if (pocl.major != 3)
        return;
    unsigned spare = pocl.threads - MIN(wanted, pocl.threads);
    streak = spare > allowed ? streak + 1 : 0;
    if (spare < allowed)
        allow(spare);
    else if (streak >= MAX(MIN_STREAK, spare - allowed))
        park(spare);
}

void parking_end(void)
{
    streak = 0;
    if (allowed > 0)
        allow(0);
}
