#include "proto/transport/spare_page.h"

#include <limits.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

struct spare_page *spare_page_map(int fd, struct failure *failure)
{
    /* Touching a huge page raises SIGBUS when the system has none left. */
    struct statfs system;
    if (fstatfs(fd, &system) == 0 && system.f_type == HUGETLBFS_MAGIC) {
        fail(failure, PROTOCOL, "expected a memfd of ordinary pages");
        return NULL;
    }
    return memfd_map(fd, sizeof(struct spare_page), PROT_READ | PROT_WRITE, failure);
}

void spare_page_unmap(struct spare_page *page)
{
    if (page)
        munmap(page, sizeof *page);
}

void spare_page_ask(struct spare_page *page)
{
    if (!atomic_exchange(&page->wanted, 1))
        spare_page_wake(page);
}

void spare_page_wake(struct spare_page *page)
{
    atomic_fetch_add(&page->wakeups, 1);
    syscall(SYS_futex, &page->wakeups, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void spare_page_wait(struct spare_page *page, uint32_t wakeups, uint64_t timeout_ns)
{
    const struct timespec timeout = timespec_from_ns(timeout_ns);
    syscall(SYS_futex, &page->wakeups, FUTEX_WAIT, wakeups,
            timeout_ns == UINT64_MAX ? NULL : &timeout, NULL, 0);
}
