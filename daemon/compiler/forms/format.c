#include "daemon/compiler/forms/format.h"

#include <string.h>

#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "proto/base/util.h"

#define NOT_A_MODULE "not OpenCL C, SPIR-V, PTX or a bundle"

static const struct {
    const char *magic;
    const char *what;
} unsupported_formats[] = {
    {"\177ELF", "an ELF file, such as a cubin, a device binary or a program"},
    {"\x50\xed\x55\xba", "a CUDA fat binary"},
    {"\x93NUMPY", "a NumPy array (.npy)"},
    {"BC\xc0\xde", "LLVM bitcode"},
    {"\xde\xc0\x17\x0b", "LLVM bitcode"},
    {"; ModuleID", "LLVM assembly"},
    {"; SPIR-V", "SPIR-V assembly, which spirv-as turns into a module"},
    {"PK\x03\x04", "a zip archive"},
    {"\x1f\x8b", "compressed with gzip"},
    {"!<arch>\n", "an ar archive"},
};

static bool detect_text(struct span content, enum format *format, struct failure *failure)
{
    struct span text = span_trim_source(content);
    if (memchr(text.start, '\0', text.size))
        return fail(failure, BAD_MODULE, "it is binary data of no known format, " NOT_A_MODULE);
    span_take_while(&text, char_is_space);
    if (text.size == 0)
        return fail(failure, BAD_MODULE, "it is empty");
    *format = ptx_detect(text) ? FORMAT_PTX : FORMAT_OPENCL_C;
    return true;
}

bool format_is_spirv(struct span content)
{
    return span_starts(content, "\x03\x02\x23\x07") || span_starts(content, "\x07\x23\x02\x03");
}

bool format_detect(struct span content, enum format *format, struct failure *failure)
{
    if (format_is_spirv(content)) {
        *format = FORMAT_SPIRV;
        return true;
    }
    /* Half of the magic, so that a bundle with converted line ends is called a damaged one. */
    size_t half = strlen(BUNDLE_MAGIC) / 2;
    if (content.size >= half && memcmp(content.start, BUNDLE_MAGIC, half) == 0) {
        *format = FORMAT_BUNDLE;
        return true;
    }
    for (size_t i = 0; i < LENGTH(unsupported_formats); i++) {
        if (span_starts(content, unsupported_formats[i].magic))
            return fail(failure, BAD_MODULE, "it is %s, " NOT_A_MODULE,
                        unsupported_formats[i].what);
    }
    return detect_text(content, format, failure);
}
