/* The JSON that is made from the daemon's messages. */
#include "client/xpuctl/output/json.h"

#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

static struct failure failure;

START_TEST(a_message_becomes_an_object)
{
    Xpud__FpConfig configs[] = {XPUD__FP_CONFIG__INF_NAN, XPUD__FP_CONFIG__FMA, 99};
    Xpud__DeviceProperties properties = XPUD__DEVICE_PROPERTIES__INIT;
    properties.name = "a\xff\"";
    properties.is_available = true;
    properties.global_mem_size = 1ULL << 40;
    properties.n_single_fp_config = LENGTH(configs);
    properties.single_fp_config = configs;

    json_t *object = json_message(&properties.base);
    char *text = json_dumps(object, 0);
    assert_contains(text, "\"name\": \"a?\\\"\"");
    assert_contains(text, "\"is_available\": true");
    assert_contains(text, "\"global_mem_size\": 1099511627776");
    assert_contains(text, "\"single_fp_config\": [\"inf_nan\", \"fma\", \"unknown\"]");
    assert_contains(text, "\"defaults\": []");
    free(text);
    json_decref(object);
}
END_TEST

static const ProtobufCMessageDescriptor *const printed[] = {
    &xpud__device_properties__descriptor,
    &xpud__usage__descriptor,
    &xpud__worker_status__descriptor,
};

START_TEST(every_field_that_is_printed_has_a_json_form)
{
    ProtobufCMessage *message = malloc(printed[_i]->sizeof_message);
    ck_assert_ptr_nonnull(message);
    protobuf_c_message_init(printed[_i], message);
    uint64_t element[2] = {(uintptr_t) ""};
    void *elements = element;
    size_t one = 1;
    for (unsigned i = 0; i < printed[_i]->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &printed[_i]->fields[i];
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            memcpy((char *)message + field->offset, &elements, sizeof elements);
            memcpy((char *)message + field->quantifier_offset, &one, sizeof one);
        }
    }

    json_t *object = json_message(message);
    char *text = json_dumps(object, 0);
    ck_assert_uint_eq(json_object_size(object), printed[_i]->n_fields);
    ck_assert_msg(!strstr(text, "null"), "%s", text);
    free(text);
    json_decref(object);
    free(message);
}
END_TEST

START_TEST(a_value_that_could_not_be_made_fails_the_document)
{
    struct json_member members[] = {
        {"first", json_append(json_array(), NULL)},
        {"second", json_text("freed all the same")},
    };
    assert_fails(json_print(json_members(members, LENGTH(members)), &failure), OUT_OF_MEMORY,
                 "memory");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("json");
    TCase *tcase = test_case(suite, "json");
    tcase_add_test(tcase, a_message_becomes_an_object);
    tcase_add_loop_test(tcase, every_field_that_is_printed_has_a_json_form, 0, LENGTH(printed));
    tcase_add_test(tcase, a_value_that_could_not_be_made_fails_the_document);
    return suite;
}
