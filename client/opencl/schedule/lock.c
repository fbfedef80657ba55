#include "client/opencl/schedule/lock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void schedule_lock(void)
{
    pthread_mutex_lock(&lock);
}

void schedule_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void schedule_announce_change(void)
{
    pthread_cond_broadcast(&changed);
}

void schedule_wait_for_change(void)
{
    pthread_cond_wait(&changed, &lock);
}

void schedule_wait_on(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &lock);
}

void schedule_restart_after_fork(void)
{
    pthread_cond_init(&changed, NULL);
}
