/* A parsed request.  All of it is garbage once it has been answered. */
#ifndef ORDER_SERVICE_REQUEST_H
#define ORDER_SERVICE_REQUEST_H

struct field {
    struct field *next;
    char *name;
    char *value;
};

struct request {
    struct request *next; /* in the backlog */
    struct field *fields;
    char *body;
};

/* `message` is lines of "name: value", an empty line, and the body. */
struct request *request_parse(const char *message);
/* "" if there is no such field. */
const char *request_field(const struct request *request, const char *name);
void request_free(struct request *request);

#endif
