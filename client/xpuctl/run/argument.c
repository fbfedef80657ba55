#include "client/xpuctl/run/argument.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/base/number.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/type.h"

#define OUT_FORM "out:DTYPE:SHAPE=FILE.npy"

/* ---- Reading the word ---- */

static const char *after(const char *word, const char *start)
{
    return strncmp(word, start, strlen(start)) == 0 ? word + strlen(start) : NULL;
}

static bool parse_dtype(const char *text, const char *end, struct npy_dtype *dtype,
                        struct failure *failure)
{
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)(end - text), text);
    if (npy_parse_dtype(name, dtype, failure) && dtype->type != XPUD__TYPE__TYPE_UNKNOWN)
        return true;
    char known[512] = "";
    const struct type_info *info;
    for (int type = XPUD_TYPE_BOOL; (info = type_info((Xpud__Type)type)); type++) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s (%s)", used ? ", " : "", info->numpy_code,
                 info->name);
    }
    return fail(failure, INVALID_ARGUMENT, "the dtype '%s' is none of %s", name, known);
}

/* Parses an output array's shape. `end` points to the '=' after the shape. */
static bool parse_shape(const char *text, const char *end, struct npy_header *array,
                        struct failure *failure)
{
    for (bool more = text < end; more;) {
        char *next;
        uint64_t length = strtoull(text, &next, 10);
        if (!isdigit((unsigned char)*text) || (next != end && *next != 'x'))
            return fail(failure, INVALID_ARGUMENT,
                        "a shape is lengths with an x between, as in 1000 or 480x640");
        if (array->rank == NPY_MAX_RANK)
            return fail(failure, LIMIT, "it has more than %d dimensions", NPY_MAX_RANK);
        array->shape[array->rank++] = length;
        more = next != end;
        text = next + 1;
    }
    return npy_measure(array, failure);
}

static bool parse_out(struct run_argument *argument, const char *text, struct failure *failure)
{
    const char *colon = strchr(text, ':');
    const char *equals = strchr(text, '=');
    if (!colon || !equals || equals < colon)
        return fail(failure, INVALID_ARGUMENT,
                    "an output is written " OUT_FORM ", as in out:f4:480x640=image.npy");
    argument->path = equals + 1;
    return parse_dtype(text, colon, &argument->array.dtype, failure) &&
           parse_shape(colon + 1, equals, &argument->array, failure);
}

static bool parse_word(struct run_argument *argument, const char *word, struct failure *failure)
{
    if (after(word, "in=")) {
        argument->kind = ARGUMENT_IN;
        argument->path = after(word, "in=");
    } else if (after(word, "inout=")) {
        argument->kind = ARGUMENT_INOUT;
        argument->path = after(word, "inout=");
    } else if (after(word, "out:") || after(word, "out=")) {
        argument->kind = ARGUMENT_OUT;
        if (!parse_out(argument, after(word, "out:") ? after(word, "out:") : "", failure))
            return false;
    } else if (after(word, "local=")) {
        argument->kind = ARGUMENT_LOCAL;
        if (!text_parse_bytes(after(word, "local="), &argument->local_bytes) ||
            argument->local_bytes == 0 || argument->local_bytes > UINT32_MAX)
            return fail(
                failure, INVALID_ARGUMENT,
                "local memory is a size above 0 and below 4G, as in local=1024 or local=4K");
    } else if (!number_is_list(word)) {
        return fail(failure, INVALID_ARGUMENT,
                    "it is not a number, in=FILE.npy, inout=FILE.npy, " OUT_FORM " or local=BYTES");
    }
    return !argument->path || argument->path[0] ||
           fail(failure, INVALID_ARGUMENT, "it names no file");
}

bool argument_init(struct run_argument *argument, const char *word, struct failure *failure)
{
    *argument = (struct run_argument){.kind = ARGUMENT_NUMBER, .word = word, .input.fd = -1};
    if (parse_word(argument, word, failure))
        return true;
    failure_prefix(failure, "argument '%.500s'", word);
    return false;
}

void argument_fini(struct run_argument *argument)
{
    npy_stream_fini(&argument->input);
    close_fd(&argument->input.fd);
}

/* ---- Files ---- */

static bool open_input(struct run_argument *argument, struct failure *failure)
{
    int fd = open(argument->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail_errno(failure, "cannot open %s", argument->path);
    if (!npy_stream_init_read(&argument->input, fd, failure)) {
        failure_prefix(failure, "%s", argument->path);
        return false;
    }
    argument->array = argument->input.header;
    if (argument->kind == ARGUMENT_INOUT && argument->input.extra_bytes > 0)
        return fail(failure, INVALID_ARGUMENT,
                    "%s has %s after its array, which replacing it would lose", argument->path,
                    text_bytes(argument->input.extra_bytes).text);
    return true;
}

bool argument_open(struct run_argument *argument, struct output_set *outputs,
                   struct failure *failure)
{
    /* The output comes first, because opening a FIFO would wait for its writer. */
    if (argument->kind == ARGUMENT_INOUT || argument->kind == ARGUMENT_OUT) {
        argument->output = output_set_add(outputs, argument->path, failure);
        if (!argument->output)
            return false;
    }
    if (argument->kind == ARGUMENT_INOUT || argument->kind == ARGUMENT_IN)
        return open_input(argument, failure);
    return true;
}

/* ---- The parameter ---- */

static bool dtype_suits(const struct npy_dtype *dtype, const xpud_param_info *param,
                        const struct type_info *element)
{
    char kind = element->numpy_code[0];
    if (dtype->type == (Xpud__Type)param->type)
        return true;
    if (dtype->kind == 'c')
        return kind == 'f' && dtype->size == 2 * element->size && param->lanes <= 2;
    if (dtype->size != element->size || !type_is_integer((Xpud__Type)param->type))
        return false;
    return dtype->kind == 'b' || (type_is_integer(dtype->type) && param->sign_unknown);
}

static bool check_array(const struct run_argument *argument, const xpud_param_info *param,
                        struct failure *failure)
{
    const struct npy_header *array = &argument->array;
    const struct type_info *element = type_info((Xpud__Type)param->type);
    if (!element || param->kind == XPUD_ARG_WORD)
        return true;

    const char *has = npy_dtype_name(&array->dtype);
    if (!dtype_suits(&array->dtype, param, element)) {
        if (argument->kind == ARGUMENT_OUT)
            return fail(failure, INVALID_ARGUMENT,
                        "it takes %s, but %s would hold %s; ask for out:%s:...", element->name,
                        argument->path, has, element->numpy_code);
        return fail(failure, INVALID_ARGUMENT,
                    "it takes %s, but %s holds %s; save the array with .astype('%s')",
                    element->name, argument->path, has, element->name);
    }
    if (param->lanes == 3 && array->rank > 0 && array->shape[array->rank - 1] == 3)
        return fail(failure, INVALID_ARGUMENT,
                    "a vector of 3 takes the room of 4, but the last axis of %s has length 3; pad "
                    "it to 4",
                    argument->path);
    return true;
}

static bool convert_number(struct run_argument *argument, const xpud_param_info *param,
                           struct failure *failure)
{
    if (param->kind == XPUD_ARG_WORD)
        return number_parse_list(argument->word, XPUD__TYPE__TYPE_I64, true, 1, argument->value,
                                 failure);
    const struct type_info *element = type_info((Xpud__Type)param->type);
    if (!element || element->numpy_code[0] == 'c' || param->size > sizeof argument->value ||
        (uint64_t)param->lanes * element->size > param->size)
        return fail(
            failure, UNSUPPORTED,
            "a number cannot stand for its %u bytes; have the kernel take a pointer to them",
            param->size);
    return number_parse_list(argument->word, (Xpud__Type)param->type, param->sign_unknown,
                             param->lanes, argument->value, failure);
}

bool argument_bind(struct run_argument *argument, const xpud_param_info *param,
                   struct failure *failure)
{
    static const char *const wanted[] = {
        [XPUD_ARG_VALUE] = "a number",
        [XPUD_ARG_POINTER] = ("a buffer (in=FILE.npy, inout=FILE.npy or " OUT_FORM ")"),
        [XPUD_ARG_LOCAL] = "local=BYTES",
        [XPUD_ARG_WORD] = "a buffer or a 64-bit integer",
        [XPUD_ARG_IMAGE] = "an image, which only an OpenCL program can give",
        [XPUD_ARG_SAMPLER] = "a sampler, which only an OpenCL program can give",
    };
    bool is_word = param->kind == XPUD_ARG_WORD;
    if (argument->path && (param->kind == XPUD_ARG_POINTER || is_word))
        return check_array(argument, param, failure);
    if (argument->kind == ARGUMENT_NUMBER && (param->kind == XPUD_ARG_VALUE || is_word))
        return convert_number(argument, param, failure);
    if (argument->kind == ARGUMENT_LOCAL && param->kind == XPUD_ARG_LOCAL)
        return true;
    return fail(failure, INVALID_ARGUMENT, "it takes %s, but got %s",
                (size_t)param->kind < LENGTH(wanted) && wanted[param->kind] ? wanted[param->kind]
                                                                            : "something else",
                argument->word);
}
