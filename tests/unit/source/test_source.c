/* Packing a module's source: its options, and the headers that it includes. */
#include "client/source/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "proto/limits.h"
#include "tests/support/test.h"

static struct failure failure;

static void enter_scratch(void)
{
    test_write_file("a.h", "int a;", 6);
    ck_assert_int_eq(chdir(test_scratch_path(".").text), 0);
}

static Xpud__ModuleSource *unpack(int fd)
{
    ck_assert_msg(fd >= 0, "%s", failure.message);
    assert_succeeds(memfd_check_content(fd, LIMIT_MODULE_BYTES, &failure));
    Xpud__ModuleSource *source =
        file_read_message(fd, &xpud__module_source__descriptor, LIMIT_MODULE_BYTES, &failure);
    ck_assert_ptr_nonnull(source);
    close(fd);
    return source;
}

static Xpud__ModuleSource *pack_text(const char *name, const char *text, const char *options)
{
    return unpack(source_pack_memory(name, text, strlen(text), options, &failure));
}

static void assert_content(const Xpud__SourceFile *file, const char *expected)
{
    ck_assert_uint_eq(file->content.len, strlen(expected));
    ck_assert_mem_eq(file->content.data, expected, strlen(expected));
}

/* `expected` has each header's path, followed by a space. Frees `source`. */
static void assert_headers(Xpud__ModuleSource *source, const char *expected)
{
    char paths[4096] = "";
    for (size_t i = 0; i < source->n_headers; i++) {
        size_t used = strlen(paths);
        snprintf(paths + used, sizeof paths - used, "%s ", source->headers[i]->path);
    }
    ck_assert_str_eq(paths, expected);
    message_free(source);
}

START_TEST(options_are_split_as_a_shell_would)
{
    const char *options = " -DA=1\t'-DB=x y' -DC=\\\"s\\\" \"-DD=\\\"\\n\\$\" -I a\\ b \\\n ''\n"
                          "-DE=$HOME'\\'* -DF=\\";
    const char *words[] = {"-DA=1", "-DB=x y", "-DC=\"s\"",    "-DD=\"\\n$", "-I",
                           "a b",   "",        "-DE=$HOME\\*", "-DF=\\"};
    Xpud__ModuleSource *source = pack_text("k.cl", "", options);
    ck_assert_uint_eq(source->n_options, LENGTH(words));
    for (size_t i = 0; i < LENGTH(words); i++)
        ck_assert_str_eq(source->options[i], words[i]);
    message_free(source);

    assert_fails(source_pack_memory(NULL, "", 0, "-DA='x", &failure) >= 0, INVALID_ARGUMENT,
                 "' that is never closed");
}
END_TEST

static const char *const including[] = {
    "#include \"a.h\"",
    "#include<a.h>\n",
    "#include \"a.h\"\r\n",
    "// größe\r#include \"a.h\"\rint x;",
    " \t#  include\t\"a.h\" // why\n",
    "/* one\n two */ # /* x */ include /* y\n */ \"a.h\"",
    "#inc\\\nlude \\ \r\n\"a\\\r.h\"",
    "char *s = \"/*\";\n#include \"a.h\"\n",
    "char *s = \"\\\"/*\", c = '\"';\n#include \"a.h\"\n",
    "#error don't\n#include \"a.h\"\n",
    "// /*\n#include \"a.h\"\n",
    "#if 0\n#include \"missing.h\"\n#endif\n#include \"a.h\"\n#include \"./a.h\"\n",
    "#define H \"a.h\"\n#include H\n",
    "#define H G\n#define G <a.h>\n#define G H\n#include H\n",
    "%:include \"a.h\"",
    "?\?=inc?\?/\nlude \"a.h\"",
    "#import \"a.h\"",
    "#include_next <a.h>",
    "#if __has_include(\"a.h\")\n#endif",
    "#if 0\n#elif X && !__has_include_next ( <a.h> )\n#endif",
    "#define HAS(x) __has_include(x)\n#define A HAS(\"a.h\")\n#if A\n#endif",
    "#define HAS __has_include\n#define H <a.h>\n#if HAS(H)\n#endif",
};

START_TEST(an_include_is_found_however_it_is_written)
{
    Xpud__ModuleSource *source = pack_text("k.cl", including[_i], NULL);
    assert_content(source->main, including[_i]);
    assert_headers(source, "a.h ");
}
END_TEST

START_TEST(an_include_is_found_after_a_byte_order_mark)
{
    assert_headers(pack_text("k.cl", "\xef\xbb\xbf#include \"a.h\"", NULL), "a.h ");
}
END_TEST

static const char *const not_including[] = {
    "// #include \"a.h\"",
    "// continued \\\n#include \"a.h\"",
    "/*\n#include \"a.h\"\n*/",
    "/* never closed\n#include \"a.h\"",
    "int x; /*\n*/ #include \"a.h\"",
    "char *s = \"\\\n#include <a.h>\";",
    "#include \"a.h\n\"",
    "#include \"\"\n#include\n#include <",
    "#includes \"a.h\"",
    "#define H \"a.h\"\n#include HH",
};

START_TEST(what_only_looks_like_an_include_is_not_followed)
{
    assert_headers(pack_text("k.cl", not_including[_i], NULL), "");
}
END_TEST

START_TEST(headers_have_the_paths_that_a_compiler_tries)
{
    test_write_text("src/k.cl", "#include \"sub/b.h\"\n#include <c.h>\n#include \"d.h\"\n");
    test_write_text("src/sub/b.h", "#include \"../e.h\"\n");
    test_write_text("src/e.h", "int e;");
    test_write_text("src/c.h", "");
    test_write_text("one/c.h", "");
    test_write_text("two words/c.h", "");
    test_write_text("two words/d.h", "");
    Xpud__ModuleSource *source =
        unpack(source_pack_file("./src/k.cl", "-Ione/ -I 'two words'", &failure));
    ck_assert_str_eq(source->main->path, "./src/k.cl");
    assert_content(source->headers[3], "int e;");
    assert_headers(source, "./src/sub/b.h one/c.h two words/d.h ./src/sub/../e.h ");
}
END_TEST

START_TEST(an_absolute_include_keeps_its_path)
{
    char text[PATH_MAX + 16];
    struct path header = test_scratch_path("a.h");
    snprintf(text, sizeof text, "#include \"%s\"", header.text);
    Xpud__ModuleSource *source = pack_text("src/k.cl", text, NULL);
    ck_assert_uint_eq(source->n_headers, 1);
    ck_assert_str_eq(source->headers[0]->path, header.text);
    message_free(source);
}
END_TEST

START_TEST(cycles_and_diamonds_send_each_header_once)
{
    test_write_text("k.cl", "#include \"l/l.h\"\n#include \"r/r.h\"\n");
    test_write_text("l/l.h", "#include \"../r/r.h\"\n#include \"../a.h\"\n#include \"../k.cl\"\n");
    test_write_text("r/r.h", "#include \"../l/l.h\"\n#include \"../a.h\"\n#include \"r.h\"\n");
    assert_headers(unpack(source_pack_file("k.cl", NULL, &failure)), "l/l.h r/r.h l/../a.h ");
}
END_TEST

START_TEST(a_cycle_through_links_ends)
{
    ck_assert(symlink(".", "x") == 0 && symlink(".", "y") == 0);
    test_write_text("b.h", "#include \"x/b.h\"\n#include \"y/b.h\"\n");
    assert_headers(pack_text(NULL, "#include \"b.h\"", NULL), "b.h x/b.h y/b.h ");
}
END_TEST

START_TEST(two_files_with_one_name_are_refused)
{
    test_write_text("far/a.h", "");
    test_write_text("far/sub/b.h", "#include \"../a.h\"");
    test_write_text("k.cl", "#include \"a.h\"\n#include \"link/b.h\"\n");
    ck_assert_int_eq(symlink("far/sub", "link"), 0);
    assert_fails(source_pack_file("k.cl", NULL, &failure) >= 0, UNSUPPORTED,
                 "a.h and link/../a.h differ only through a symbolic link");
}
END_TEST

START_TEST(macros_come_from_options_headers_and_every_branch)
{
    test_write_text("config.h", "#if X\n#define G \"b.h\"\n#else\n#define G \"c.h\"\n#endif\n");
    test_write_text("b.h", "");
    test_write_text("c.h", "");
    assert_headers(
        pack_text("k.cl", "#include H\n#include \"config.h\"\n#include G\n", "-D 'H=\"a.h\"' -DX"),
        "config.h a.h c.h b.h ");
}
END_TEST

#define QUOTING "#define STR(x) #x\n#define QUOTE(x) STR(x)\n"
#define PASTING "#define JOIN(a, b) a##b\n#define PASTE(a, b) JOIN(a, b)\n"

static const struct {
    const char *text;
    const char *options;
    const char *header;
} built_names[] = {
    {QUOTING "#include QUOTE(FOLDER/common.h)", "-D FOLDER=kernels", "kernels/common.h"},
    {QUOTING "#include STR(FOLDER/common.h)", "-DFOLDER=kernels", "FOLDER/common.h"},
    {QUOTING "#include QUOTE(FOLDER/common.h)", "-DFOLDER=kernels -UFOLDER", "FOLDER/common.h"},
    {QUOTING "#include QUOTE(in/common.h)\n#define in out", "", "in/common.h"},
    {QUOTING "#include QUOTE(v-N.h)", "-DN", "v-1.h"},
    {QUOTING "#include QUOTE(1.N)", "-DN=2", "1.N"},
    {QUOTING "#include QUOTE(  two   /* */ words.h )", "", "two words.h"},
    {QUOTING "#define EMPTY\n#include QUOTE(x EMPTY.h)", "", "x .h"},
    {QUOTING "#define x x.h\n#include QUOTE(x)", "", "x.h"},
    {QUOTING "#define f(n) n-g\n#define g(n) f(n)\n#include QUOTE(f(2)(9))", "", "2-9-g"},
    {QUOTING PASTING "#include QUOTE(PASTE(m, MODE).cl)", "-DMODE=0500", "m0500.cl"},
    {QUOTING PASTING "#include QUOTE(JOIN(m, MODE).cl)", "-DMODE=0500", "mMODE.cl"},
    {QUOTING PASTING "#include QUOTE(JOIN(, x)JOIN(y, )JOIN(,).h)", "", "xy.h"},
    {PASTING "#define H_2 \"x.h\"\n#include PASTE(H_, N)", "-DN=2", "x.h"},
    {QUOTING "#define F(a, b, c) a##b##c\n#include QUOTE(F(x, , z).h)", "", "xz.h"},
    {"#define IN(x) <D/x.h>\n#include IN(y)", "-DD=sub -I.", "./sub/y.h"},
    {"#include F(x.h)", "'-DF(x)=#x'", "x.h"},
    {"#define ALL(...) #__VA_ARGS__\n#include ALL(x,(y, z).h)", "", "x,(y, z).h"},
    {"#define REST(a, more...) #more\n#include REST((1, 2), x,y.h)", "", "x,y.h"},
    {QUOTING "#define F(a, ...) a __VA_OPT__(-)__VA_ARGS__\n#include QUOTE(F(x))", "", "x"},
    {QUOTING "#define F(...) x/__VA_OPT__(y/)z.h\n#include QUOTE(F(1))", "", "x/y/z.h"},
    {"#define TWO(a, b, ...) b\n#define F(...) TWO(0, ##__VA_ARGS__, \"x.h\")\n#include F()", "",
     "x.h"},
    {QUOTING "#define CALL QUOTE\n#include CALL(x.h)", "", "x.h"},
    {QUOTING PASTING "#include QUOTE(PASTE(v, __OPENCL_C_VERSION__).h)", "", "v120.h"},
    {QUOTING PASTING "#include QUOTE(PASTE(v, cl_khr_fp64).h)", "", "v1.h"},
    {QUOTING "#if __has_include(QUOTE(D/x.h))\n#endif", "-DD=sub", "sub/x.h"},
    {"#if __has_include(<D/x.h>)\n#endif", "-DD=sub -I.", "./D/x.h"},
};

START_TEST(macros_build_a_name_as_in_the_preprocessor)
{
    char expected[64];
    snprintf(expected, sizeof expected, "%s ", built_names[_i].header);
    test_write_text(built_names[_i].header, "");
    assert_headers(pack_text("k.cl", built_names[_i].text, built_names[_i].options), expected);
}
END_TEST

START_TEST(a_built_name_may_need_a_header_with_a_built_name)
{
    test_write_text("k/first.h", "#define SECOND second\n");
    test_write_text("k/second.h", "#define THIRD \"third.h\"\n#include THIRD\n");
    test_write_text("k/third.h", "");
    const char *text = QUOTING "#include QUOTE(D/first.h)\n#include QUOTE(D/SECOND.h)\n";
    assert_headers(pack_text("k.cl", text, "-DD=k"), "k/first.h k/second.h k/third.h ");
}
END_TEST

START_TEST(include_next_takes_the_header_of_each_folder)
{
    test_write_text("one/x.h", "#include_next <x.h>");
    test_write_text("three/x.h", "");
    test_write_text("one/y.h", "");
    test_write_text("three/y.h", "");
    assert_headers(pack_text("k.cl", "#include <x.h>\n#include <y.h>", "-Ione -Itwo -Ithree"),
                   "one/x.h one/y.h three/x.h ");
}
END_TEST

START_TEST(repeated_lines_do_not_multiply_the_work)
{
    static char text[64 << 10];
    char *end = text;
    for (int i = 0; i < 400; i++)
        end += sprintf(end, QUOTING "#define NAME h%d\n#include QUOTE(NAME.h)\n#undef NAME\n", i);
    test_write_text("h123.h", "");
    assert_headers(pack_text("k.cl", text, NULL), "h123.h ");
}
END_TEST

START_TEST(macros_that_grow_without_bound_are_refused)
{
    char text[2048];
    char *end = stpcpy(text, QUOTING);
    for (int i = 0; i < 30; i++) {
        if (_i == 0)
            end += sprintf(end, "#define m%d 1\n", i);
        else
            end += sprintf(end, "#define m%d m%d m%d\n", i, i + 1, i + 1);
    }
    end = stpcpy(end, "#include QUOTE(");
    for (int i = 0; i < 30; i++)
        end += sprintf(end, "m%d/", i);
    stpcpy(end, ")");
    assert_fails(source_pack_memory("k.cl", text, strlen(text), NULL, &failure) >= 0, LIMIT,
                 _i ? "over the limit of 16384 tokens" : "in too many ways");
}
END_TEST

START_TEST(a_macro_may_put_the_quotes_around_a_name)
{
    test_write_text("sub/b-1.h", "");
    test_write_text("c.h", "");
    const char *text =
        QUOTING "#include STR(a.h)\n#include QUOTE( B )\n#define C STR(c.h)\n#include C\n";
    assert_headers(pack_text("k.cl", text, "-DB=sub/b-1.h"), "a.h sub/b-1.h c.h ");
}
END_TEST

START_TEST(a_header_in_memory_comes_before_a_file)
{
    static const char text[] = "#include \"a.h\"\n";
    const xpud_source headers[] = {{"a.h", "#include <b.h>", 14}, {"a.h", "second", 6}};
    test_write_text("inc/b.h", "");
    Xpud__ModuleSource *source = unpack(source_pack_with_headers(
        &(xpud_source){"k.cl", text, strlen(text)}, headers, 2, "-Iinc", &failure));
    ck_assert_str_eq(source->options[0], "-I<headers>");
    assert_content(source->headers[0], "#include <b.h>");
    assert_headers(source, "<headers>/a.h inc/b.h ");
}
END_TEST

START_TEST(a_windows_path_leads_to_the_header)
{
    test_write_text("src/sub/b.h", "#include \"c.h\"");
    test_write_text("src/sub/c.h", "");
    test_write_text("inc/deep/d.h", "");
    Xpud__ModuleSource *source =
        pack_text("src/k.cl", "#include \"sub\\b.h\"\n#include \"..\\inc/deep\\d.h\"", NULL);
    assert_content(source->headers[1], "#include \"sub/b.h\"\n");
    assert_content(source->headers[3], "#include \"../../inc/deep/d.h\"\n");
    assert_headers(source, "src/sub/b.h src/sub\\b.h src/../inc/deep/d.h src/..\\inc/deep\\d.h "
                           "src/sub/c.h ");
}
END_TEST

START_TEST(only_regular_files_are_headers)
{
    ck_assert(mkfifo("pipe.h", 0600) == 0 && mkdir("folder.h", 0700) == 0);
    const char *text = "#include \"pipe.h\"\n#include \"folder.h\"\n#include \"/dev/zero\"\n";
    assert_headers(pack_text("k.cl", text, NULL), "");
}
END_TEST

START_TEST(utf16_becomes_utf8)
{
    static const uint16_t little[] = u"\ufeff#include \"b.h\" // ö€\U0001f600";
    test_write_file("b.h", "\xfe\xff\0i\0n\0t", 8);
    Xpud__ModuleSource *source =
        unpack(source_pack_memory("k.cl", little, sizeof little - 2, NULL, &failure));
    assert_content(source->main, "#include \"b.h\" // ö€\U0001f600");
    assert_content(source->headers[0], "int");
    message_free(source);

    assert_fails(source_pack_memory("k.cl", little, sizeof little - 4, NULL, &failure) >= 0,
                 BAD_MODULE, "k.cl: it starts as UTF-16LE text, but is damaged");
}
END_TEST

#define BYTES(text) text, sizeof(text) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *text;
} encoded_sources[] = {
    {BYTES("\xff\xfe\0\0k\0\0\0\xf6\0\0\0"), "kö"},
    {BYTES("\0\0\xfe\xff\0\0\0k\0\0\0\xf6"), "kö"},
    {BYTES("\xff\xfek\0\xf6\0"), "kö"},
    {BYTES("\xfe\xff\0k\0\xf6"), "kö"},
    {BYTES("\xef\xbb\xbfkö"), "kö"},
    {BYTES("\xef\xbb\xbf// \xf6"), "// \xf6"},
    {BYTES("// \xf6"), "// \xf6"},
};

START_TEST(the_byte_order_mark_alone_decides_the_encoding)
{
    Xpud__ModuleSource *source = unpack(source_pack_memory(
        "k.cl", encoded_sources[_i].bytes, encoded_sources[_i].size, NULL, &failure));
    assert_content(source->main, encoded_sources[_i].text);
    message_free(source);
}
END_TEST

START_TEST(binary_content_is_untouched)
{
    static const char spirv[] = "\x03\x02\x23\x07\0\0\1\0\r\n#include \"a.h\"\n";
    Xpud__ModuleSource *source =
        unpack(source_pack_memory("k.spv", spirv, sizeof spirv, NULL, &failure));
    ck_assert_uint_eq(source->main->content.len, sizeof spirv);
    ck_assert_mem_eq(source->main->content.data, spirv, sizeof spirv);
    assert_headers(source, "");
}
END_TEST

START_TEST(builtin_has_no_files)
{
    Xpud__ModuleSource *source = unpack(source_pack_builtin(&failure));
    ck_assert(source->builtin && !source->main);
    message_free(source);
}
END_TEST

START_TEST(a_source_that_cannot_be_read_is_named)
{
    assert_fails(source_pack_file("none.cl", NULL, &failure) >= 0, NOT_FOUND, "none.cl");
    assert_fails(source_pack_file(".", NULL, &failure) >= 0, SYSTEM, "Is a directory");
}
END_TEST

START_TEST(too_many_headers_are_refused)
{
    for (int i = 0; i <= LIMIT_HEADERS; i++) {
        char name[32];
        char text[32];
        snprintf(name, sizeof name, "%d.h", i);
        snprintf(text, sizeof text, "#include \"%d.h\"", i + 1);
        test_write_text(name, text);
    }
    Xpud__ModuleSource *source = unpack(source_pack_file("0.h", NULL, &failure));
    ck_assert_uint_eq(source->n_headers, LIMIT_HEADERS);
    message_free(source);
    assert_fails(source_pack_memory("k.cl", "#include <0.h>", 14, NULL, &failure) >= 0, LIMIT,
                 "1024 headers");
}
END_TEST

START_TEST(too_many_bytes_are_refused)
{
    test_write_text("k.cl", "#include \"a.h\"");
    ck_assert_int_eq(truncate("a.h", LIMIT_MODULE_BYTES), 0);
    assert_fails(source_pack_file("k.cl", NULL, &failure) >= 0, LIMIT, "k.cl: a.h: ");
    assert_fails(source_pack_file("a.h", NULL, &failure) >= 0, LIMIT, "67108864");
    assert_fails(source_pack_memory("k.cl", "", SIZE_MAX, NULL, &failure) >= 0, LIMIT, "67108864");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("source");
    TCase *tcase = test_case(suite, "source");
    tcase_add_checked_fixture(tcase, enter_scratch, NULL);
    tcase_add_test(tcase, options_are_split_as_a_shell_would);
    tcase_add_loop_test(tcase, an_include_is_found_however_it_is_written, 0, LENGTH(including));
    tcase_add_loop_test(tcase, what_only_looks_like_an_include_is_not_followed, 0,
                        LENGTH(not_including));
    tcase_add_test(tcase, headers_have_the_paths_that_a_compiler_tries);
    tcase_add_test(tcase, an_absolute_include_keeps_its_path);
    tcase_add_test(tcase, cycles_and_diamonds_send_each_header_once);
    tcase_add_test(tcase, a_cycle_through_links_ends);
    tcase_add_test(tcase, two_files_with_one_name_are_refused);
    tcase_add_test(tcase, macros_come_from_options_headers_and_every_branch);
    tcase_add_loop_test(tcase, macros_build_a_name_as_in_the_preprocessor, 0, LENGTH(built_names));
    tcase_add_test(tcase, a_built_name_may_need_a_header_with_a_built_name);
    tcase_add_test(tcase, include_next_takes_the_header_of_each_folder);
    tcase_add_test(tcase, repeated_lines_do_not_multiply_the_work);
    tcase_add_loop_test(tcase, macros_that_grow_without_bound_are_refused, 0, 2);
    tcase_add_test(tcase, a_macro_may_put_the_quotes_around_a_name);
    tcase_add_test(tcase, a_header_in_memory_comes_before_a_file);
    tcase_add_test(tcase, a_windows_path_leads_to_the_header);
    tcase_add_test(tcase, only_regular_files_are_headers);
    tcase_add_test(tcase, an_include_is_found_after_a_byte_order_mark);
    tcase_add_test(tcase, utf16_becomes_utf8);
    tcase_add_loop_test(tcase, the_byte_order_mark_alone_decides_the_encoding, 0,
                        LENGTH(encoded_sources));
    tcase_add_test(tcase, binary_content_is_untouched);
    tcase_add_test(tcase, builtin_has_no_files);
    tcase_add_test(tcase, a_source_that_cannot_be_read_is_named);
    tcase_add_test(tcase, too_many_headers_are_refused);
    tcase_add_test(tcase, too_many_bytes_are_refused);
    return suite;
}
