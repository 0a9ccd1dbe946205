#include "records.h"

#include "util.h"

#include <stdio.h>
#include <string.h>

enum {
    CUSTOMER_BUCKETS = 1 << 14
};

struct customer {
    struct customer *next;
    char *name;
    unsigned orders;
};

struct audit_entry {
    struct audit_entry *next;
    const struct customer *customer;
    char *order;
};

static struct customer *customers[CUSTOMER_BUCKETS];
static unsigned customer_count;
static struct audit_entry *audit_log;
static unsigned audit_count;

static struct customer *customer_find_or_add(const char *name)
{
    struct customer **bucket = &customers[hash_text(name) % CUSTOMER_BUCKETS];
    for (struct customer *known = *bucket; known != NULL; known = known->next) {
        if (strcmp(known->name, name) == 0)
            return known;
    }
    struct customer *customer = xmalloc(sizeof *customer);
    *customer = (struct customer){.next = *bucket, .name = xstrdup(name)};
    *bucket = customer;
    customer_count++;
    return customer;
}

static void audit_append(const struct customer *customer, const char *order)
{
    struct audit_entry *entry = xmalloc(sizeof *entry);
    *entry = (struct audit_entry){.next = audit_log, .customer = customer, .order = xstrdup(order)};
    audit_log = entry;
    audit_count++;
}

void records_note_arrival(const struct request *request)
{
    struct customer *customer = customer_find_or_add(request_field(request, "customer"));
    customer->orders++;
    if (strcmp(request_field(request, "payment"), "invoice") == 0)
        audit_append(customer, request_field(request, "order"));
}

unsigned records_orders_of(const char *customer_name)
{
    return customer_find_or_add(customer_name)->orders;
}

void records_print_summary(void)
{
    printf("%u customers, %u orders to audit\n", customer_count, audit_count);
}
