#include "tests/bench/sides/side.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/forms/bundle.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define GPU_GROUP_ITEMS 256

const struct kernel_info kernel_infos[KERNEL_COUNT] = {
    [KERNEL_EMPTY] = {"empty", 0},
    [KERNEL_SQUARE] = {"square", 2},
    [KERNEL_SPIN] = {"spin", 3},
    [KERNEL_ADD] = {"add", 2},
};

const struct side *side_find(const struct target *target, enum api api, bool direct,
                             struct failure *failure)
{
    if (api == API_OPENCL)
        return direct ? &side_peer_opencl : &side_xpud_opencl;
    if (!direct)
        return api == API_LEVEL_ZERO ? &side_xpud_level_zero : &side_xpud;
    if (target_is_cuda(target))
        return &side_cuda;
    if (strcmp(target->backend, side_level_zero.name) == 0)
        return &side_level_zero;
    fail(failure, UNSUPPORTED, "there is no baseline for the backend %s", target->backend);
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
    session->group_items = options->waves && target->is_gpu ? GPU_GROUP_ITEMS : 1;
    session->groups = MAX(target->resident_items / session->group_items * options->waves, 1);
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

bool session_needs(const struct bench_session *session, enum kernel kernel)
{
    return (kernel != KERNEL_SPIN || session->options.spins) &&
           (kernel != KERNEL_ADD || session->options.adds);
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

bool session_check_many(struct bench_session *session, uint32_t count, uint32_t length,
                        struct failure *failure)
{
    const struct bench_launch launch = {KERNEL_SPIN, session->result, 1, length};
    for (uint32_t i = 1; i < count; i++) {
        if (!session->side->launch(session, &launch, failure))
            return false;
    }
    return session_check(session, (uint32_t)monotonic_ns(), length, failure);
}

bool session_check_sum(struct bench_session *session, uint32_t count, uint64_t *elapsed_ns,
                       struct failure *failure)
{
    uint32_t *word = session_block(session, 0, MEMORY_DEVICE, sizeof *word, failure);
    if (!word)
        return false;
    uint64_t begun_ns = monotonic_ns();
    struct bench_launch launch = {KERNEL_SQUARE, word, (uint32_t)begun_ns, 0};
    uint32_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!session->side->launch(session, &launch, failure))
            return false;
        sum += i == 0 ? launch.value * launch.value : launch.value;
        launch.kernel = KERNEL_ADD;
        launch.value++;
    }
    uint64_t device_ns;
    if (!session->side->wait(session, &device_ns, failure))
        return false;
    *elapsed_ns = monotonic_ns() - begun_ns;
    if (session->options.timing == TIMING_JOBS && count > 1 && device_ns == 0)
        return fail(failure, SYSTEM, "%u launches took no time on the device", count);
    *session->result = ~sum;
    return session_copy(session, session->result, word, sizeof *word, failure) &&
           (*session->result == sum ||
            fail(failure, SYSTEM, "the kernels' sum is %u, not %u", *session->result, sum));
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

bool set_variable(const char *name, const char *value, struct failure *failure)
{
    return setenv(name, value, 1) == 0 || fail_errno(failure, "cannot set %s", name);
}

bool target_export(const struct target *target, struct failure *failure)
{
    return set_variable("XPUD_SOCKET", target->socket, failure) &&
           set_variable("XPUD_DEVICE", text_uuid(target->uuid).text, failure);
}

bool target_check_length(const struct target *target, struct failure *failure)
{
    return target->long_length > 0 ||
           fail(failure, NOT_AVAILABLE, "the set-up did not find the lengths of its jobs");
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
