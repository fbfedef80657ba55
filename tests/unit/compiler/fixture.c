#include "tests/unit/compiler/fixture.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* The header defines this constant, which in C would clash with the compiler's copy. */
#define kDefaultMaxIdBound fixture_max_id_bound
#include <spirv-tools/libspirv.h>

#include "daemon/compiler/frontend/plugin.h"
#include "daemon/compiler/jobs/generate.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"
#include "proto/job/type.h"

void fixture_init(struct fixture *fixture, const char *path, const void *content, size_t size)
{
    struct failure failure;
    *fixture = (struct fixture){.source = XPUD__MODULE_SOURCE__INIT,
                                .main = XPUD__SOURCE_FILE__INIT,
                                .build.scratch = &fixture->scratch};
    fixture->cache = test_scratch_path("cache");
    fixture->build.cache_dir = fixture->cache.text;
    fixture->main.path = (char *)path;
    fixture->main.content = (ProtobufCBinaryData){size, (uint8_t *)content};
    fixture->source.main = &fixture->main;
    fixture->source.headers = fixture->headers;
    fixture->source.options = fixture->options;
    assert_succeeds(scratch_init(&fixture->scratch, &failure));
}

void fixture_init_text(struct fixture *fixture, const char *text)
{
    fixture_init(fixture, "k.cl", text, strlen(text));
}

void fixture_add_header(struct fixture *fixture, const char *path, const char *text)
{
    ck_assert_uint_lt(fixture->source.n_headers, FIXTURE_MAX_ITEMS);
    Xpud__SourceFile *file = &fixture->header_files[fixture->source.n_headers];
    xpud__source_file__init(file);
    file->path = (char *)path;
    file->content = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    fixture->headers[fixture->source.n_headers++] = file;
}

void fixture_add_option(struct fixture *fixture, const char *word)
{
    ck_assert_uint_lt(fixture->source.n_options, FIXTURE_MAX_ITEMS);
    fixture->options[fixture->source.n_options++] = (char *)word;
}

bool fixture_open(struct fixture *fixture, struct failure *failure)
{
    struct portable_module *module = &fixture->module;
    portable_module_fini(module);
    build_fini(&fixture->build);
    if (!module_open(module, &fixture->build, &fixture->source, failure) ||
        !module_specialize(module, &fixture->source, failure))
        return false;
    if (module->ptx.size)
        return module_prepare_ptx(module, failure);
    return module->bitcode.size ? module_prepare_bitcode(module, &fixture->build, failure)
                                : module_prepare_spirv(module, &fixture->build, failure);
}

bool fixture_make_ptx(struct fixture *fixture, struct failure *failure)
{
    struct portable_module *module = &fixture->module;
    if (module->bitcode.size == 0 && !module_prepare_bitcode(module, &fixture->build, failure))
        return false;
    const struct generate_request request = {CODEGEN_TARGET_NVPTX, span_of_blob(&module->bitcode),
                                             module->signatures, NULL};
    blob_fini(&module->ptx);
    return generate_image(&fixture->build, &request, &module->ptx, failure);
}

void fixture_fini(struct fixture *fixture)
{
    plugin_wait();
    portable_module_fini(&fixture->module);
    build_fini(&fixture->build);
    scratch_fini(&fixture->scratch);
}

void assert_refused(const void *content, size_t size, Xpud__Code code, const char *part)
{
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.cl", content, size);
    bool opened = fixture_open(&fixture, &failure);
    fixture_fini(&fixture);
    ck_assert_msg(!opened, "expected a refusal with \"%s\"", part);
    assert_contains(failure.message, part);
    ck_assert_str_eq(code_name(failure.code), code_name(code));
}

void assert_signature(const Xpud__Kernel *kernel, const char *expected)
{
    static const char *const kinds[] = {"value", "pointer", "local", "word"};
    struct buffer text = {0};
    buffer_add_text(&text, "");
    for (size_t i = 0; i < kernel->n_params; i++) {
        const Xpud__Param *param = kernel->params[i];
        const struct type_info *type = type_info(param->type);
        buffer_printf(&text, "%s%s:%s:%s:%s%s:%u:%u", i ? " " : "", param->name, param->type_name,
                      kinds[param->kind], type ? type->name : "unknown",
                      param->sign_unknown ? "?" : "", param->lanes, param->size);
    }
    ck_assert_str_eq(buffer_span(&text).start, expected);
    buffer_fini(&text);
}

void assert_required_group(const Xpud__Kernel *kernel, uint32_t x, uint32_t y, uint32_t z)
{
    ck_assert_uint_eq(kernel->n_required_group, 3);
    ck_assert_uint_eq(kernel->required_group[0], x);
    ck_assert_uint_eq(kernel->required_group[1], y);
    ck_assert_uint_eq(kernel->required_group[2], z);
}

struct blob assemble_spirv(const char *text)
{
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_2);
    spv_binary binary = NULL;
    spv_diagnostic diagnostic = NULL;
    spv_result_t result = spvTextToBinary(context, text, strlen(text), &binary, &diagnostic);
    ck_assert_msg(result == SPV_SUCCESS, "%s", diagnostic ? diagnostic->error : "");
    struct blob blob;
    struct failure failure;
    assert_succeeds(blob_copy(binary->code, binary->wordCount * sizeof(uint32_t), &blob, &failure));
    spvBinaryDestroy(binary);
    spvContextDestroy(context);
    return blob;
}

static bool have_tool(const char *name, const char *tests)
{
    char path[PATH_MAX];
    struct failure failure;
    if (tool_find(name, path, &failure))
        return true;
    test_skip(tests, failure.message);
    return false;
}

bool have_compiler(const char *tests)
{
    return have_tool(TOOL_CLANG, tests) && have_tool(TOOL_TRANSLATOR, tests);
}

bool have_libclc(const char *tests)
{
    return have_compiler(tests) && have_tool(TOOL_LIBCLC, tests);
}

struct path folder_with_tools(const char *const *names)
{
    for (; *names; names++) {
        char name[64];
        char target[PATH_MAX];
        struct failure failure;
        snprintf(name, sizeof name, "tools/%s", *names);
        assert_succeeds(tool_find(*names, target, &failure));
        ck_assert_int_eq(symlink(target, test_scratch_path(name).text), 0);
    }
    return test_scratch_path("tools/");
}

struct path write_program(const char *name, const void *data, size_t size)
{
    struct path path = test_write_file(name, data, size);
    ck_assert_int_eq(chmod(path.text, 0700), 0);
    return path;
}

int count_files(const char *folder)
{
    DIR *list = opendir(folder);
    ck_assert_ptr_nonnull(list);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(list));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(list);
    return count;
}

void set_age(const char *path, time_t seconds)
{
    struct timespec then = {.tv_sec = time(NULL) - seconds};
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}
