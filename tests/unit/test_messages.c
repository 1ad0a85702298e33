/* Requests on the control socket. */
#include <errno.h>

#include "daemon/control/message.h"
#include "tests/unit/unit.h"

#define REQUEST(name) CLEANUP(request_free) struct request name = {0}

static void send_and_receive(const struct config *config, struct request *request) {
    TEXT(line);
    struct error error;
    request_write(config, &line);
    assert_ptr_equal(strchr(line.data, '\n'), line.data + line.length - 1);
    if (request_parse(&line, request, &error) < 0)
        fail_msg("%s", error.text);
}

static void requests_arrive_as_they_were_sent(void **state) {
    static const enum command commands[] = {COMMAND_STATUS, COMMAND_PAUSE, COMMAND_RESUME, COMMAND_RESET};
    struct generator generator = {1};
    for (size_t i = 0; i < 1000; i++) {
        REQUEST(request);
        struct config config = {.command = commands[i % COUNT_OF(commands)],
                                .tag = "slurm:7/a",
                                .json = draw(&generator) % 2,
                                .gpus = {(char *[]){"3", UUID_A, "0"}, draw(&generator) % 4},
                                .hold_usec = (uint64_t)draw(&generator) * (i % 7000)};
        send_and_receive(&config, &request);
        assert_int_equal(request.command, config.command);
        assert_string_equal(request.tag, config.tag);
        assert_int_equal(request.json, config.json);
        assert_int_equal(request.hold_usec, config.hold_usec);
        assert_true(string_list_equal(&request.gpus, &config.gpus));
    }
}

static void check_asks_for_the_gpus_it_will_probe_under_its_own_name(void **state) {
    REQUEST(request);
    struct config config = {.command = COMMAND_CHECK, .tag = "manual", .include = {(char *[]){UUID_B}, 1}};
    send_and_receive(&config, &request);
    assert_string_equal(request.tag, "check");
    assert_true(string_list_equal(&request.gpus, &config.include));
}

static void bad_requests_are_refused_with_the_cause(void **state) {
    /* A field, what stands in its place (NULL for nothing), and the cause. */
    static const char *const cases[][3] = {
        {"command", "\"serve\"", "does not know"},
        {"command", "\"reference\"", "does not know"},
        {"command", NULL, "does not know"},
        {"gpus", NULL, "lacks"},
        {"gpus", "\"0\"", "lacks"},
        {"gpus", "[0]", "is not a GPU"},
        {"gpus", "[\"0\", \"x\"]", "is not a GPU"},
        {"tag", "null", "lacks"},
        {"tag", "\"a\\nb\"", "is not a tag"},
        {"usec", "-1", "lacks"},
        {"usec", "1e999", "lacks"},
        {"usec", "\"1\"", "lacks"},
        {"usec", "1,", "cannot read"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        REQUEST(request);
        TEXT(line);
        struct error error;
        JSON(object) = cJSON_Parse("{\"command\": \"pause\", \"gpus\": [], \"tag\": \"a\", \"usec\": 0}");
        cJSON_DeleteItemFromObject(object, cases[i][0]);
        if (cases[i][1])
            cJSON_AddRawToObject(object, cases[i][0], cases[i][1]);
        json_write(object, &line);
        assert_true(request_parse(&line, &request, &error) < 0);
        assert_contains(error.text, cases[i][2]);
    }
}

static void a_socket_s_path_is_never_cut(void **state) {
    struct sockaddr_un address;
    char path[sizeof address.sun_path + 1] = "";
    assert_int_equal(control_address(memset(path, 'a', sizeof path - 2), &address), 0);
    assert_string_equal(address.sun_path, path);
    assert_int_equal(control_address(memset(path, 'a', sizeof path - 1), &address), -ENAMETOOLONG);
}

int test_messages(void) {
    const struct CMUnitTest messages[] = {
        cmocka_unit_test(requests_arrive_as_they_were_sent),
        cmocka_unit_test(check_asks_for_the_gpus_it_will_probe_under_its_own_name),
        cmocka_unit_test(bad_requests_are_refused_with_the_cause),
        cmocka_unit_test(a_socket_s_path_is_never_cut),
    };
    return cmocka_run_group_tests(messages, NULL, NULL);
}
