/* The stored state. state_v1.json was written by version 0.1.0 and is never to be changed: every later release must
 * read all of it. */
#include <errno.h>

#include "daemon/support/file.h"
#include "tests/unit/unit.h"

#define NODE(name) CLEANUP(node_free) struct node name = {0}
#define FAR_AHEAD UINT64_C(9007199254740991)

static void encode(const struct node *node, struct text *text) {
    JSON(object) = json_begin();
    state_encode(node, object);
    json_write(object, text);
    assert_false(text->failed);
}

static int decode(const struct text *text, struct node *node) {
    JSON(object) = NULL;
    int status = json_parse(text, &object);
    return status < 0 ? status : state_decode(object, node);
}

static void replace(struct text *text, const char *old, const char *new) {
    struct text changed = {0};
    assert_contains(text->data, old);
    const char *at = strstr(text->data, old);
    text_printf(&changed, "%.*s%s%s", (int)(at - text->data), text->data, new, at + strlen(old));
    text_free(text);
    *text = changed;
}

#define FIXTURE_BOOT "00000000-0000-4000-8000-000000000001"

/* As if it had been written since this machine booted. */
static void read_fixture(struct text *text) {
    JSON(now) = json_begin();
    state_encode(&(struct node){0}, now);
    assert_int_equal(file_read(UNIT_DIRECTORY "/state_v1.json", MIB, text), 0);
    replace(text, FIXTURE_BOOT, json_string(now, "boot_id"));
}

static void a_file_of_version_1_opens_whole(void **state) {
    static const char *const checks[] = {
        "memory", "h2d", "d2h", "fp32", "fp32_per_cycle", "fp64", "fp64_per_cycle", "tensor", "tensor_per_cycle"};
    NODE(node);
    TEXT(text);
    read_fixture(&text);
    assert_int_equal(decode(&text, &node), 0);

    assert_int_equal(node.known_count, 2);
    const struct verdict *a = &node_find(&node, UUID_A)->verdict, *b = &node_find(&node, UUID_B)->verdict;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const struct baseline *baseline = &a->tracks[check_named(checks[i])].baseline;
        assert_near(baseline->value, (double)(i + 1) * 1e12, 0);
        assert_near(baseline->noise, (double)(i + 1) / 1e4, 1e-9);
        assert_string_equal(baseline->driver, "580.65.06");
        assert_near(b->tracks[check_named(checks[i])].baseline.value, 0, 0);
    }
    assert_int_equal(a->quarantine_rounds, 0);
    assert_int_equal(b->quarantine_rounds, 7);
    assert_string_equal(b->wrong_result, "in step fma: wrong result on SM 17");

    assert_int_equal(node.holds.count, 2);
    assert_string_equal(holds_find(&node.holds, UUID_A)->tag, "job-7");
    assert_int_equal(holds_find(&node.holds, UUID_A)->until_usec, FAR_AHEAD);
    assert_string_equal(holds_find(&node.holds, "")->tag, "manual");
    assert_int_equal(holds_find(&node.holds, "")->until_usec, 0);
}

static void a_reboot_ends_the_holds_and_nothing_else(void **state) {
    NODE(node);
    TEXT(text);
    assert_int_equal(file_read(UNIT_DIRECTORY "/state_v1.json", MIB, &text), 0);
    assert_int_equal(decode(&text, &node), 0);
    assert_int_equal(node.holds.count, 0);
    assert_true(node_find(&node, UUID_A)->verdict.tracks[check_named("memory")].baseline.value > 0);
    assert_int_equal(node_find(&node, UUID_B)->verdict.quarantine_rounds, 7);
}

static void add_random_gpu(struct node *node, struct generator *generator) {
    char uuid[UUID_SIZE];
    snprintf(uuid, sizeof uuid, "GPU-%08x-0000-1111-2222-333344445555", draw(generator));
    struct verdict *verdict = &node_intern(node, uuid)->verdict;
    for (size_t i = 0; check_at(i); i++)
        if (draw(generator) % 4)
            verdict->tracks[i].baseline =
                (struct baseline){pow(10, 16 * draw_share(generator)), draw_share(generator) / 10, "5\"8\\0 é"};
    if (draw(generator) % 2)
        verdict_quarantine(verdict, "\"SM\" 3");
}

static void assert_same_verdict(const struct verdict *after, const struct verdict *before) {
    for (size_t i = 0; i < CHECKS_MAX; i++) {
        assert_near(after->tracks[i].baseline.value, before->tracks[i].baseline.value, 1e-6);
        assert_near(after->tracks[i].baseline.noise, before->tracks[i].baseline.noise, 1e-6);
        assert_string_equal(after->tracks[i].baseline.driver, before->tracks[i].baseline.driver);
    }
    assert_int_equal(after->quarantine_rounds, before->quarantine_rounds);
    assert_string_equal(after->wrong_result, before->wrong_result);
}

static void any_state_reads_back_as_it_was_written(void **state) {
    struct generator generator = {1};
    for (size_t trial = 0; trial < 200; trial++) {
        NODE(before);
        NODE(after);
        TEXT(text);
        struct hold hold = {UUID_A, "job", FAR_AHEAD - draw(&generator)};
        holds_add(&before.holds, &hold);
        for (size_t i = 0; i < trial % 9; i++)
            add_random_gpu(&before, &generator);
        encode(&before, &text);
        assert_int_equal(decode(&text, &after), 0);
        assert_int_equal(after.known_count, before.known_count);
        for (size_t i = 0; i < before.known_count; i++)
            assert_same_verdict(&node_find(&after, before.known[i]->identity.uuid)->verdict, &before.known[i]->verdict);
        assert_int_equal(holds_find(&after.holds, UUID_A)->until_usec, hold.until_usec);
    }
}

static void expired_and_borrowed_holds_are_not_stored(void **state) {
    NODE(node);
    TEXT(text);
    holds_add(&node.holds, &(struct hold){UUID_A, "check", .owner = &node});
    holds_add(&node.holds, &(struct hold){UUID_B, "over", 1});
    encode(&node, &text);
    assert_contains(text.data, "\"holds\":[]");
}

static void a_file_cut_anywhere_is_damaged(void **state) {
    NODE(node);
    TEXT(text);
    read_fixture(&text);
    for (text.length = (size_t)(strrchr(text.data, '}') - text.data); text.length > 0; text.length--) {
        text.data[text.length] = '\0';
        assert_int_equal(decode(&text, &node), -EBADMSG);
    }
}

static void one_bad_field_leaves_the_node_empty(void **state) {
    static const char *const cases[][2] = {
        {"\"version\":1", "\"version\":0"},
        {"\"version\":1", "\"version\":\"1\""},
        {"boot_id", "boot"},
        {"gpus", "cards"},
        {UUID_B, "GPU-\\\"b"},
        {"baselines", "other"},
        {"9000000000000", "-1"},
        {"9000000000000", "1e999"},
        {"0.0009", "null"},
        {"\"580.65.06\"", "580"},
        {"\"rounds_left\":7", "\"rounds_left\":1e12"},
        {"manual", "two words"},
        {"9007199254740991", "1e30"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        NODE(node);
        TEXT(text);
        read_fixture(&text);
        replace(&text, cases[i][0], cases[i][1]);
        assert_int_equal(decode(&text, &node), -EBADMSG);
        assert_int_equal(node.known_count + node.holds.count, 0);
    }
}

static void a_newer_version_is_told_from_damage_whatever_its_shape(void **state) {
    NODE(node);
    assert_int_equal(decode(TEXT_OF("{\"version\": 1000, \"gpus\": 3}"), &node), -EPROTO);
}

int test_state(void) {
    const struct CMUnitTest stored_state[] = {
        cmocka_unit_test(a_file_of_version_1_opens_whole),
        cmocka_unit_test(a_reboot_ends_the_holds_and_nothing_else),
        cmocka_unit_test(any_state_reads_back_as_it_was_written),
        cmocka_unit_test(expired_and_borrowed_holds_are_not_stored),
        cmocka_unit_test(a_file_cut_anywhere_is_damaged),
        cmocka_unit_test(one_bad_field_leaves_the_node_empty),
        cmocka_unit_test(a_newer_version_is_told_from_damage_whatever_its_shape),
    };
    return cmocka_run_group_tests(stored_state, NULL, NULL);
}
