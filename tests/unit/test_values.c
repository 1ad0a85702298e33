/* The values that options take. */
#include "tests/unit/unit.h"

#define YEAR_USEC (USEC_PER_SEC * 86400 * 366)

struct accepted {
    const char *text;
    uint64_t value;
};

typedef int number_parser(const char *text, uint64_t least, uint64_t most, uint64_t *value, struct error *error);

static void assert_parsed(number_parser *parse, const char *text, uint64_t expected) {
    struct error error;
    uint64_t value = 0;
    if (parse(text, 1, YEAR_USEC, &value, &error) < 0)
        fail_msg("%s", error.text);
    assert_int_equal(value, expected);
}

static void assert_refused(number_parser *parse, const char *text, const char *cause) {
    struct error error;
    uint64_t value = 7;
    if (parse(text, 10, 60000000, &value, &error) == 0)
        fail_msg("'%s' was taken for %ju", text, (uintmax_t)value);
    assert_contains(error.text, cause);
    assert_int_equal(value, 7);
}

static void durations_in_their_usual_spellings(void **state) {
    static const struct accepted cases[] = {
        {"60s", 60000000}, {"1m30s", 90000000}, {"1min 30 s", 90000000},   {"1.5s", 1500000}, {"250MS", 250000},
        {"10us", 10},      {"10µs", 10},        {"1d1h", 25 * 3600000000}, {"0.07s", 70000},  {"1m1ms", 60001000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_parsed(parse_duration, cases[i].text, cases[i].value);
}

static void bad_durations_are_refused_with_the_cause(void **state) {
    static const char *const malformed[] = {"",     "s",    "-1s",  "+1s",  "1,5s", "1.2.3s", "1e3s",
                                            "0x1s", "1m30", "infs", "nans", "1w",   "5sec",   "1:30"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refused(parse_duration, malformed[i], "is not a duration");
    assert_refused(parse_duration, "60", "has no unit; add us, ms, s, m, h or d, as in 60s");
    assert_refused(parse_duration, "9us", "allowed are 10us to 1min");
    assert_refused(parse_duration, "1m1us", "out of range");
    assert_refused(parse_duration, "18446744073709551716us", "out of range"); /* 2^64 + 100 */
}

static void a_written_duration_reads_back_the_same(void **state) {
    static const uint64_t units[] = {1, 1000, 1000000, 60000000, 3600000000, 86400000000};
    struct generator generator = {1};
    for (size_t i = 0; i < 10000; i++) {
        uint64_t unit = units[i % COUNT_OF(units)], usec = (1 + draw(&generator) % (YEAR_USEC / unit)) * unit;
        assert_parsed(parse_duration, format_duration(usec).string, usec);
    }
    assert_string_equal(format_duration(90000000).string, "90s");
    assert_string_equal(format_duration(7200000000).string, "2h");
}

static void sizes_in_digits_powers_and_binary_multiples(void **state) {
    static const struct accepted cases[] = {{"4096", 4096}, {"010", 10},       {"2^0", 1},   {"2^40", GIB * 1024},
                                            {"4Ki", 4096},  {"3mib", 3 * MIB}, {"1GiB", GIB}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_parsed(parse_size, cases[i].text, cases[i].value);
}

static void bad_sizes_are_refused_with_the_cause(void **state) {
    static const char *const malformed[] = {"",    "-20", " 20",  "20.5",  "1,000", "4K",   "4KB",
                                            "1e3", "2^",  "2^-4", "2^4Ki", "3^4",   "0x20", "4Kibx"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refused(parse_size, malformed[i], "is not a whole number");
    assert_refused(parse_size, "9", "allowed are 10 to 60000000");
    assert_refused(parse_size, "2^68", "out of range");
    assert_refused(parse_size, "18446744073709551716", "out of range");
}

static void addresses_split_into_host_and_port(void **state) {
    static const char *const cases[][3] = {{"localhost:9470", "localhost", "9470"},
                                           {":65535", "", "65535"},
                                           {"127.0.0.1:0", "127.0.0.1", "0"},
                                           {"[::1]:80", "::1", "80"},
                                           {"[fe80::1%eth0]:80", "fe80::1%eth0", "80"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        assert_int_equal(parse_address(cases[i][0], &address, &(struct error){""}), 0);
        assert_string_equal(address.host, cases[i][1]);
        assert_string_equal(address.port, cases[i][2]);
    }
}

static void bad_addresses_are_refused(void **state) {
    char too_long[300];
    snprintf(too_long, sizeof too_long, "%0256d:80", 0);
    const char *const cases[] = {"",       "9470",  "localhost", "localhost:",          ":65536", ":-1",   ":http",
                                 "::1:80", "[::1]", "[]:80",     "http://localhost:80", "a b:80", "[a:80", too_long};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_true(parse_address(cases[i], &(struct address){""}, &error) < 0);
        assert_contains(error.text, "is not HOST:PORT");
    }
}

static bool selects(const char *text, const struct identity *identity) {
    char selector[UUID_SIZE];
    assert_int_equal(parse_gpu(text, selector, &(struct error){""}), 0);
    return gpu_selected(selector, identity);
}

static void gpus_are_selected_by_index_or_uuid_in_any_case(void **state) {
    const struct identity identity = {.index = 10, .uuid = UUID_A};
    assert_true(selects("10", &identity));
    assert_true(selects("010", &identity));
    assert_true(selects(UUID_A, &identity));
    assert_true(selects("gpu-0A1B2C3D-0000-1111-2222-33334444AAAA", &identity));
    assert_false(selects("1", &identity));
    assert_false(selects(UUID_B, &identity));
}

static void what_is_no_index_and_no_whole_uuid_is_refused(void **state) {
    static const char *const cases[] = {"",
                                        "-1",
                                        "0-3",
                                        "4294967296",
                                        "all",
                                        "GPU-0a1b2c3d",
                                        "GPU-0a1b2c3d-0000-1111-2222-33334444aaaaa",
                                        "GPU-0a1b2c3d-0000-1111-2222-33334444aaag",
                                        "MIG-0a1b2c3d-0000-1111-2222-33334444aaaa"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_true(parse_gpu(cases[i], (char[UUID_SIZE]){0}, &error) < 0);
        assert_contains(error.text, "nvidia-smi -L");
    }
}

static void tags_are_short_and_plain(void **state) {
    struct error error;
    char tag[TAG_SIZE + 1] = "";
    assert_int_equal(parse_tag("slurm:job-7.0/a_b@c+1", &error), 0);
    assert_int_equal(parse_tag(memset(tag, 'a', TAG_SIZE - 1), &error), 0);
    assert_true(parse_tag(memset(tag, 'a', TAG_SIZE), &error) < 0);
    assert_true(parse_tag("", &error) < 0);
    assert_true(parse_tag("a b", &error) < 0);
    assert_true(parse_tag("a\"\n", &error) < 0);
}

static void lists_keep_each_item_once_and_in_order(void **state) {
    CLEANUP(string_list_free) struct string_list list = {0};
    struct error error;
    for (int i = 0; i < 4; i++)
        assert_int_equal(string_list_add(&list, i % 2 ? "a" : "b", &error), 0);
    assert_true(string_list_equal(&list, &(struct string_list){(char *[]){"b", "a"}, 2}));
    assert_false(string_list_equal(&list, &(struct string_list){(char *[]){"a", "b"}, 2}));
    assert_false(string_list_equal(&list, &(struct string_list){(char *[]){"b"}, 1}));
}

int test_values(void) {
    const struct CMUnitTest values[] = {
        cmocka_unit_test(durations_in_their_usual_spellings),
        cmocka_unit_test(bad_durations_are_refused_with_the_cause),
        cmocka_unit_test(a_written_duration_reads_back_the_same),
        cmocka_unit_test(sizes_in_digits_powers_and_binary_multiples),
        cmocka_unit_test(bad_sizes_are_refused_with_the_cause),
        cmocka_unit_test(addresses_split_into_host_and_port),
        cmocka_unit_test(bad_addresses_are_refused),
        cmocka_unit_test(gpus_are_selected_by_index_or_uuid_in_any_case),
        cmocka_unit_test(what_is_no_index_and_no_whole_uuid_is_refused),
        cmocka_unit_test(tags_are_short_and_plain),
        cmocka_unit_test(lists_keep_each_item_once_and_in_order),
    };
    return cmocka_run_group_tests(values, NULL, NULL);
}
