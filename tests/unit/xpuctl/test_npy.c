/* Reading and writing NumPy's .npy files. */
#include "client/xpuctl/run/npy_stream.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define PLAIN "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  \n"

static struct failure failure;
static struct npy_header header;

/* Exactly as large as its content, so that a sanitizer sees a read past the end. */
static struct blob make_file(int version, const char *dictionary)
{
    size_t start = version == 1 ? 10 : 12;
    uint32_t length = (uint32_t)strlen(dictionary);
    struct blob file = {.data = malloc(start + length), .size = start + length};
    ck_assert_ptr_nonnull(file.data);
    const uint8_t magic[] = {0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version, 0};
    memcpy(file.data, magic, sizeof magic);
    memcpy(file.data + sizeof magic, &length, start - sizeof magic);
    memcpy(file.data + start, dictionary, file.size - start);
    return file;
}

static bool parse(int version, const char *dictionary)
{
    struct blob file = make_file(version, dictionary);
    bool ok = npy_parse(file.data, file.size, &header, &failure);
    blob_fini(&file);
    return ok;
}

START_TEST(each_version_is_read)
{
    assert_succeeds(parse(_i, PLAIN));
    ck_assert_int_eq(header.dtype.type, XPUD__TYPE__TYPE_F32);
    ck_assert(!header.dtype.big_endian && !header.fortran_order);
    ck_assert(header.rank == 2 && header.shape[0] == 2 && header.shape[1] == 3);
    ck_assert_uint_eq(header.data_bytes, 24);
}
END_TEST

static const struct {
    const char *dictionary;
    const char *dtype;
    uint64_t bytes;
} accepted[] = {
    {"{'descr': '|b1', 'fortran_order': False, 'shape': (), }", "bool", 1},
    {"{'descr': '>c16', 'fortran_order': True, 'shape': (5,), }", "complex128", 80},
    {"{'descr': '<f2', 'fortran_order': False, 'shape': (7, 0, 3), }", "float16", 0},
    {"{'descr': '<i8', 'fortran_order': False, 'shape': (3L, 4L), }", "int64", 96},
    {"{u'descr': u'<u2', u'fortran_order': False, u'shape': (1,)}", "uint16", 2},
    {"{\"shape\":(2,2,),\"fortran_order\":False,\"descr\":\"=f8\"}", "float64", 32},
    {"{'descr': '<f16', 'fortran_order': False, 'shape': (2,), }", "longdouble", 32},
    {"{'descr': '<c24', 'fortran_order': False, 'shape': (2,), }", "clongdouble", 48},
};

START_TEST(headers_of_every_writer_are_read)
{
    assert_succeeds(parse(1, accepted[_i].dictionary));
    ck_assert_str_eq(npy_dtype_name(&header.dtype), accepted[_i].dtype);
    ck_assert_uint_eq(header.data_bytes, accepted[_i].bytes);
}
END_TEST

static const struct {
    const char *dictionary;
    const char *cause;
} refused[] = {
    {"{'descr': '|O', ", "Python objects"},
    {"{'descr': '<U3', ", "strings"},
    {"{'descr': '<M8[ns]', ", "dates"},
    {"{'descr': [('a', '<f4')], ", "structured"},
    {"{'descr': '<f3', ", "'<f3' is not one of NumPy's"},
    {"{'descr': '', ", "'' is not one of NumPy's"},
    {"{'descr': '<f4', 'fortran_order': 1", "True or False"},
    {"{'descr': '<f4', 'fortran_order': False}", "lacks 'shape'"},
    {"{'descr': '<f4', 'descr': '<f8'}", "extra key 'descr'"},
    {"{'descr': '<f4' 'shape': ()}", "',' or '}'"},
    {"{'descr': '<f4", "a short string"},
    {"{'shape': (-1,)", "zero or more"},
    {"{'shape': (2.5,)", "',' or ')'"},
    {"{'shape': (18446744073709551616,)", "overflows 64 bits"},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "overflows"},
    {"{'descr': '<f8', 'fortran_order': False, 'shape': (0, 2305843009213693952)}", "overflows"},
    {PLAIN "x", "only spaces"},
    {"", "truncated"},
};

START_TEST(a_bad_header_is_refused_with_its_cause)
{
    ck_assert(!parse(1, refused[_i].dictionary));
    assert_contains(failure.message, refused[_i].cause);
}
END_TEST

START_TEST(other_files_are_told_apart)
{
    assert_fails(npy_parse((const uint8_t *)"PK\3\4zip", 7, &header, &failure), UNSUPPORTED, "npz");
    assert_fails(npy_parse((const uint8_t *)"1,2\n", 4, &header, &failure), INVALID_ARGUMENT,
                 "not a .npy file");
    assert_fails(npy_parse(NULL, 0, &header, &failure), INVALID_ARGUMENT, "empty");
    assert_fails(parse(4, PLAIN), UNSUPPORTED, "version 4.0");
    assert_fails(npy_parse((const uint8_t *)"\x93NUMPY\2\0\xff\xff\xff\xff", 12, &header, &failure),
                 LIMIT, "header of 4294967295 bytes");
}
END_TEST

START_TEST(every_cut_is_refused_and_no_damage_is_fatal)
{
    struct blob file = make_file(2, PLAIN);
    for (size_t size = 1; size < file.size; size++)
        assert_fails(npy_parse(file.data, size, &header, &failure), INVALID_ARGUMENT, "truncated");
    for (size_t at = 0; at < file.size; at++) {
        uint8_t original = file.data[at];
        for (int byte = 0; byte < 256; byte++) {
            file.data[at] = (uint8_t)byte;
            if (npy_parse(file.data, file.size, &header, &failure))
                ck_assert_uint_eq(header.data_bytes % header.dtype.size, 0);
        }
        file.data[at] = original;
    }
    blob_fini(&file);
}
END_TEST

START_TEST(the_highest_rank_survives_writing)
{
    struct npy_header written = {.rank = NPY_MAX_RANK, .fortran_order = true};
    assert_succeeds(npy_parse_dtype(">i2", &written.dtype, &failure));
    for (uint32_t axis = 0; axis < written.rank; axis++)
        written.shape[axis] = axis < 3 ? 100000 + axis : 1;
    uint8_t text[NPY_WRITTEN_LIMIT];
    size_t size = npy_format(&written, text);
    ck_assert(size % 64 == 0 && text[size - 1] == '\n');
    assert_succeeds(npy_parse(text, size, &header, &failure));
    ck_assert(header.dtype.big_endian && header.fortran_order && header.rank == NPY_MAX_RANK);
    ck_assert_mem_eq(header.shape, written.shape, sizeof header.shape);

    char dictionary[512];
    char *end = stpcpy(dictionary, "{'shape': (");
    for (int axis = 0; axis <= NPY_MAX_RANK; axis++)
        end = stpcpy(end, "1, ");
    assert_fails(parse(1, dictionary), LIMIT, "more than 64 dimensions");
}
END_TEST

/* The pieces have 5 elements, so they begin and end inside every axis. */
START_TEST(pieces_are_in_c_order_whatever_the_file_has)
{
    enum {
        COUNT = 2 * 3 * 4,
        PIECE = 5
    };
    assert_succeeds(parse(1, "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3, 4)}"));
    int fd = memfd_new("array", &failure);
    struct npy_stream stream;
    uint16_t values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (uint16_t)i;
    assert_succeeds(npy_stream_init_write(&stream, fd, &header, &failure));
    for (size_t i = 0; i < COUNT; i += PIECE)
        assert_succeeds(npy_stream_write(&stream, values + i, 2 * MIN(PIECE, COUNT - i), &failure));
    npy_stream_fini(&stream);

    uint8_t stored[COUNT][2];
    ck_assert_int_eq(pread(fd, stored, sizeof stored, 128), sizeof stored);
    for (size_t i = 0; i < COUNT; i++) {
        const uint8_t *element = stored[i / 12 + 2 * (i / 4 % 3) + 6 * (i % 4)];
        ck_assert(element[0] == 0 && element[1] == i);
    }

    lseek(fd, 0, SEEK_SET);
    assert_succeeds(npy_stream_init_read(&stream, fd, &failure));
    for (size_t i = 0; i < COUNT; i += PIECE)
        assert_succeeds(npy_stream_read(&stream, values + i, 2 * MIN(PIECE, COUNT - i), &failure));
    for (size_t i = 0; i < COUNT; i++)
        ck_assert_uint_eq(values[i], i);
    npy_stream_fini(&stream);
    close(fd);
}
END_TEST

START_TEST(missing_data_is_noticed_in_a_file_and_in_a_pipe)
{
    struct blob file = make_file(1, PLAIN);
    struct npy_stream stream;
    int fd = open(test_write_file("cut.npy", file.data, file.size).text, O_RDONLY);
    assert_fails(npy_stream_init_read(&stream, fd, &failure), INVALID_ARGUMENT,
                 "needs 24 bytes of data, but it has 0");
    close(fd);

    int ends[2];
    float values[6] = {0};
    ck_assert_int_eq(pipe(ends), 0);
    assert_succeeds(file_write_fd(ends[1], file.data, file.size, &failure));
    assert_succeeds(file_write_fd(ends[1], values, 10, &failure));
    close(ends[1]);
    assert_succeeds(npy_stream_init_read(&stream, ends[0], &failure));
    assert_fails(npy_stream_read(&stream, values, sizeof values, &failure), INVALID_ARGUMENT,
                 "but it has 10");
    npy_stream_fini(&stream);
    close(ends[0]);
    blob_fini(&file);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("npy");
    TCase *tcase = test_case(suite, "npy");
    tcase_add_loop_test(tcase, each_version_is_read, 1, 4);
    tcase_add_loop_test(tcase, headers_of_every_writer_are_read, 0, LENGTH(accepted));
    tcase_add_loop_test(tcase, a_bad_header_is_refused_with_its_cause, 0, LENGTH(refused));
    tcase_add_test(tcase, other_files_are_told_apart);
    tcase_add_test(tcase, every_cut_is_refused_and_no_damage_is_fatal);
    tcase_add_test(tcase, the_highest_rank_survives_writing);
    tcase_add_test(tcase, pieces_are_in_c_order_whatever_the_file_has);
    tcase_add_test(tcase, missing_data_is_noticed_in_a_file_and_in_a_pipe);
    return suite;
}
