#include "request.h"

#include "util.h"

#include <stdlib.h>
#include <string.h>

static struct field *field_parse(const char *line, size_t length)
{
    size_t name_length = strcspn(line, ":\n");
    size_t value_start = name_length + strspn(line + name_length, ": ");

    struct field *field = xmalloc(sizeof *field);
    field->name = xstrndup(line, name_length);
    field->value = xstrndup(line + value_start, length - value_start);
    return field;
}

struct request *request_parse(const char *message)
{
    struct request *request = xcalloc(sizeof *request);
    while (*message != '\0') {
        const char *line = message;
        size_t length = strcspn(line, "\n");
        message += length + (line[length] == '\n');
        if (length == 0)
            break;
        struct field *field = field_parse(line, length);
        field->next = request->fields;
        request->fields = field;
    }
    request->body = xstrdup(message);
    return request;
}

const char *request_field(const struct request *request, const char *name)
{
    for (const struct field *field = request->fields; field != NULL; field = field->next) {
        if (strcmp(field->name, name) == 0)
            return field->value;
    }
    return "";
}

void request_free(struct request *request)
{
    while (request->fields != NULL) {
        struct field *field = request->fields;
        request->fields = field->next;
        free(field->name);
        free(field->value);
        free(field);
    }
    free(request->body);
    free(request);
}
