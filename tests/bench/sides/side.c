#include "tests/bench/sides/side.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/forms/bundle.h"
#include "proto/base/util.h"

const struct kernel_info kernel_infos[KERNEL_COUNT] = {
    [KERNEL_EMPTY] = {"empty", 0},
    [KERNEL_SQUARE] = {"square", 2},
    [KERNEL_SPIN] = {"spin", 3},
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

struct bench_session *session_open(const struct side *side, const struct target *target,
                                   const struct session_options *options, struct failure *failure)
{
    struct bench_session *session = calloc(1, side->session_bytes);
    if (!session) {
        fail_no_memory(failure);
        return NULL;
    }
    session->side = side;
    session->options = *options;
    session->options.max_pending = MAX(options->max_pending, 1);
    void *result;
    if (!side->init(session, target, failure) ||
        !side->alloc(session, MEMORY_PINNED, 2 * sizeof(uint32_t), &result, failure)) {
        session_close(session);
        return NULL;
    }
    session->result = result;
    return session;
}

void session_close(struct bench_session *session)
{
    if (!session)
        return;
    struct failure ignored;
    if (session->result) {
        session_wait(session, &ignored);
        session->side->free(session, MEMORY_PINNED, session->result, &ignored);
    }
    for (size_t i = 0; i < SESSION_BLOCKS; i++) {
        void *pointer = session->blocks[i].pointer;
        if (session->blocks[i].kind == MEMORY_PLAIN)
            free(pointer);
        else if (pointer)
            session->side->free(session, session->blocks[i].kind, pointer, &ignored);
    }
    session->side->fini(session);
    free(session);
}

bool session_wait(struct bench_session *session, struct failure *failure)
{
    uint64_t device_ns;
    return session->side->wait(session, &device_ns, failure);
}

bool session_copy(struct bench_session *session, void *destination, const void *source, size_t size,
                  struct failure *failure)
{
    return session->side->copy(session, destination, source, size, failure) &&
           session_wait(session, failure);
}

bool session_check(struct bench_session *session, uint32_t value, uint32_t length,
                   struct failure *failure)
{
    const struct bench_launch launch = {length ? KERNEL_SPIN : KERNEL_SQUARE, session->result,
                                        value, length};
    uint32_t expected = value * value;
    *session->result = ~expected;
    if (!session->side->launch(session, &launch, failure) || !session_wait(session, failure))
        return false;
    return *session->result == expected ||
           fail(failure, SYSTEM, "the kernel gave %u, not %u", *session->result, expected);
}

void *session_block(struct bench_session *session, size_t number, enum memory kind, size_t size,
                    struct failure *failure)
{
    void *pointer = session->blocks[number].pointer;
    if (pointer)
        return pointer;
    if (kind == MEMORY_PLAIN) {
        pointer = malloc(size);
        if (!pointer)
            fail_no_memory(failure);
    } else if (!session->side->alloc(session, kind, size, &pointer, failure)) {
        return NULL;
    }
    session->blocks[number].kind = kind;
    session->blocks[number].pointer = pointer;
    return pointer;
}

bool target_is_cuda(const struct target *target)
{
    return strcmp(target->backend, side_cuda.name) == 0;
}

bool target_check_length(const struct target *target, struct failure *failure)
{
    return target->short_length > 0 ||
           fail(failure, NOT_AVAILABLE, "the set-up did not find the length of a 50 us job");
}

bool target_read_bundle(const struct target *target, struct blob *spirv, struct blob *ptx,
                        struct failure *failure)
{
    *spirv = *ptx = (struct blob){0};
    struct blob file;
    if (!file_read(target->bundle, LIMIT_MODULE_BYTES, &file, failure))
        return false;
    struct portable_module module;
    bool unpacked = bundle_unpack(span_of(file.data, file.size), &module, failure);
    *spirv = module.spirv;
    *ptx = module.ptx;
    module.spirv = module.ptx = (struct blob){0};
    portable_module_fini(&module);
    blob_fini(&file);
    return unpacked;
}

bool write_whole_file(const char *path, const void *data, size_t size, struct failure *failure)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(failure, "cannot create %s", path);
    bool written = file_write_fd(fd, data, size, failure);
    close(fd);
    return written;
}
