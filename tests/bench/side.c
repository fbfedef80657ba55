#include "tests/bench/side.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "daemon/compiler/bundle.h"
#include "proto/prefix.h"
#include "proto/util.h"

const char *const kernel_names[KERNEL_COUNT] = {
    [KERNEL_EMPTY] = "empty",
    [KERNEL_SQUARE] = "square",
};

const struct side *side_find(const char *name, struct failure *failure)
{
    static const struct side *const sides[] = {&side_xpud, &side_cuda, &side_level_zero};
    for (size_t i = 0; i < LENGTH(sides); i++) {
        if (strcmp(sides[i]->name, name) == 0)
            return sides[i];
    }
    fail(failure, UNSUPPORTED, "there is no baseline for the backend %s", name);
    return NULL;
}

bool session_check(struct session *session, uint32_t value, struct failure *failure)
{
    const struct side *side = session->side;
    uint32_t expected = value * value;
    uint64_t device_ns;
    *session->result = ~expected;
    if (!side->launch(session, KERNEL_SQUARE, value, false, failure) ||
        !side->wait(session, &device_ns, failure))
        return false;
    return *session->result == expected ||
           fail(failure, SYSTEM, "the kernel gave %u, not %u", *session->result, expected);
}

bool target_init(struct target *target, const char *folder, struct failure *failure)
{
    snprintf(target->socket, sizeof target->socket, "%s/xpud.sock", folder);
    snprintf(target->image, sizeof target->image, "%s/kernels.image", folder);
    return prefix_path("tests/bench/kernels.xpb", target->bundle, failure);
}

bool target_read_bundle(const struct target *target, struct blob *spirv, struct blob *ptx,
                        struct failure *failure)
{
    *spirv = *ptx = (struct blob){0};
    struct blob file;
    if (!file_read(target->bundle, LIMIT_MODULE_BYTES, &file, failure))
        return false;
    bool unpacked = bundle_unpack(span_of(file.data, file.size), spirv, ptx, failure);
    blob_fini(&file);
    return unpacked;
}

bool target_write_image(const struct target *target, const void *data, size_t size,
                        struct failure *failure)
{
    int fd = open(target->image, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(failure, "cannot create %s", target->image);
    bool written = file_write_fd(fd, data, size, failure);
    close(fd);
    return written;
}
