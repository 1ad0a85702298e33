#include "daemon/control/message.h"

#include <errno.h>
#include <sys/socket.h>

void request_write(const struct config *config, struct text *text) {
    bool borrows = command_borrows(config->command);
    const struct string_list *gpus = borrows ? &config->include : &config->gpus;
    const char *command = command_descriptions[config->command].name;
    JSON(object) = json_begin();
    json_add_string(object, "command", command);
    json_add_string(object, "tag", borrows ? command : config->tag);
    json_add_number(object, "usec", (double)config->hold_usec);
    cJSON_AddBoolToObject(object, "json", config->json);
    cJSON *array = cJSON_AddArrayToObject(object, "gpus");
    for (size_t i = 0; i < gpus->count; i++)
        json_append_string(array, gpus->items[i]);
    json_write(object, text);
    text_add(text, "\n");
}

static int parse_command(const char *name, enum command *command, struct error *error) {
    for (*command = COMMAND_CHECK; name && *command <= COMMAND_RESET; ++*command)
        if (string_equal(name, command_descriptions[*command].name))
            return 0;
    return error_set(error, "the daemon does not know this command");
}

int request_parse(const struct text *text, struct request *request, struct error *error) {
    JSON(object) = NULL;
    *request = (struct request){0};
    int status = json_parse(text, &object);
    if (status < 0)
        return error_set(error, "the daemon cannot read the request: %s", strerror(-status));

    const cJSON *gpus = cJSON_GetObjectItem(object, "gpus"), *entry;
    const char *tag = json_string(object, "tag");
    double usec = json_number(object, "usec");
    if (!cJSON_IsArray(gpus) || !tag || !(usec >= 0 && usec <= 1e15))
        return error_set(error, "the request lacks 'gpus', 'tag' or 'usec'");
    if (parse_command(json_string(object, "command"), &request->command, error) < 0 || parse_tag(tag, error) < 0)
        return -EINVAL;
    STRING_SET(request->tag, tag);
    request->hold_usec = (uint64_t)usec;
    request->json = cJSON_IsTrue(cJSON_GetObjectItem(object, "json"));
    cJSON_ArrayForEach (entry, gpus) {
        char selector[UUID_SIZE];
        if (parse_gpu(cJSON_IsString(entry) ? entry->valuestring : "", selector, error) < 0 ||
            string_list_add(&request->gpus, selector, error) < 0)
            return -EINVAL;
    }
    return 0;
}

void request_free(struct request *request) {
    string_list_free(&request->gpus);
}

int control_address(const char *path, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    STRING_SET(address->sun_path, path);
    return strlen(path) < sizeof address->sun_path ? 0 : -ENAMETOOLONG;
}
