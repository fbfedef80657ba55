/* The cache of compiled modules. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>
#include <sys/stat.h>

#include "daemon/compiler/cache/cache.h"

static const struct blob content = {(uint8_t *)"compiled", 8};

static struct path file_of(const char *key)
{
    char name[128];
    snprintf(name, sizeof name, "cache/modules/%s", key);
    return test_scratch_path(name);
}

static void store(const struct cache *cache, const char *name)
{
    struct cache_key key;
    snprintf(key.name, sizeof key.name, "%s", name);
    cache_store(cache, &key, &content, span_of_text("a warning"));
}

static bool holds(const struct cache *cache, const char *name)
{
    struct cache_key key;
    snprintf(key.name, sizeof key.name, "%s", name);
    struct blob module = {0};
    struct buffer log = {0};
    bool hit = cache_load(cache, &key, &module, &log);
    if (hit)
        ck_assert_str_eq((char *)module.data, "compiled");
    ck_assert_str_eq(buffer_span(&log).start, hit ? "a warning" : "");
    blob_fini(&module);
    buffer_fini(&log);
    return hit;
}

START_TEST(keys_follow_every_input)
{
    struct fixture fixture;
    struct cache_key keys[7];
    size_t count = 0;
    const char *target[] = {"ab", "c", NULL};
    fixture_init_text(&fixture, "one");
    keys[count++] = cache_key(&fixture.source.base, target);
    struct cache_key again = cache_key(&fixture.source.base, target);
    ck_assert_str_eq(keys[0].name, again.name);
    keys[count++] = cache_key(&fixture.source.base, (const char *[]){"a", "bc", NULL});
    fixture.main.content.len--;
    keys[count++] = cache_key(&fixture.source.base, target);
    fixture.main.path = "other.cl";
    keys[count++] = cache_key(&fixture.source.base, target);
    fixture_add_option(&fixture, "-DA");
    keys[count++] = cache_key(&fixture.source.base, target);
    fixture_add_header(&fixture, "a.h", "header");
    keys[count++] = cache_key(&fixture.source.base, target);
    fixture.headers[0]->content.len--;
    keys[count++] = cache_key(&fixture.source.base, target);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            ck_assert_str_ne(keys[i].name, keys[j].name);
    }
    fixture_fini(&fixture);
}
END_TEST

START_TEST(a_damaged_file_is_a_miss)
{
    struct path folder = test_scratch_path("cache");
    const struct cache cache = {folder.text, "modules", CACHE_LIMIT_BYTES, CACHE_LIMIT_FILES};
    ck_assert(!holds(&cache, "a"));
    store(&cache, "a");
    ck_assert(holds(&cache, "a"));

    struct blob file;
    struct failure failure;
    assert_succeeds(file_read(file_of("a").text, 4096, &file, &failure));
    for (size_t at = 0; at < file.size; at++) {
        test_write_file("cache/modules/a", file.data, at);
        ck_assert(!holds(&cache, "a"));
        file.data[at] ^= 1;
        test_write_file("cache/modules/a", file.data, file.size);
        ck_assert(!holds(&cache, "a"));
        file.data[at] ^= 1;
    }
    store(&cache, "a");
    ck_assert(holds(&cache, "a"));
    ck_assert_int_eq(count_files(file_of("").text), 1);
    blob_fini(&file);
}
END_TEST

START_TEST(drops_what_was_used_longest_ago)
{
    struct path folder = test_scratch_path("cache");
    struct cache cache = {folder.text, "modules", CACHE_LIMIT_BYTES, CACHE_LIMIT_FILES};
    store(&cache, "a");
    store(&cache, "b");
    set_age(file_of("a").text, 200);
    set_age(file_of("b").text, 100);
    ck_assert(holds(&cache, "a"));

    struct stat info;
    ck_assert_int_eq(stat(file_of("a").text, &info), 0);
    if (_i == 0)
        cache.limit_bytes = 2 * (uint64_t)info.st_size;
    else
        cache.limit_files = 2;
    store(&cache, "c");
    cache_trim(&cache);
    ck_assert(holds(&cache, "a") && !holds(&cache, "b") && holds(&cache, "c"));
}
END_TEST

START_TEST(a_folder_that_cannot_be_made_keeps_nothing)
{
    struct path file = test_write_file("file", "", 0);
    const struct cache cache = {file.text, "modules", CACHE_LIMIT_BYTES, CACHE_LIMIT_FILES};
    store(&cache, "a");
    ck_assert(!holds(&cache, "a"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cache");
    TCase *tcase = test_case(suite, "cache");
    tcase_add_test(tcase, keys_follow_every_input);
    tcase_add_test(tcase, a_damaged_file_is_a_miss);
    tcase_add_loop_test(tcase, drops_what_was_used_longest_ago, 0, 2);
    tcase_add_test(tcase, a_folder_that_cannot_be_made_keeps_nothing);
    return suite;
}
