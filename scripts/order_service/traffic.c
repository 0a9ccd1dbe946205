#include "traffic.h"

#include "util.h"

enum {
    CUSTOMERS = 20000,
    PRODUCTS = 5000,
    MOST_ITEMS = 24,
    MOST_OF_AN_ITEM = 9,
    ORDERS_PER_INVOICE = 8,
};

/* Xorshift, since rand() differs from one libc to the next. */
static unsigned random_below(unsigned limit)
{
    static uint64_t state = UINT64_C(0x9e3779b97f4a7c15);
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return (unsigned)(state % limit);
}

char *traffic_next_message(void)
{
    static unsigned order;
    struct buffer message = {0};

    buffer_print(&message, "order: web-%08u\n", ++order);
    buffer_print(&message, "customer: user%u@example.com\n", random_below(CUSTOMERS));
    buffer_print(&message, "payment: %s\n", random_below(ORDERS_PER_INVOICE) ? "card" : "invoice");
    buffer_print(&message, "user-agent: shop-app/4.2 (mobile)\naccept: text/plain\n\n");
    for (unsigned items = 1 + random_below(MOST_ITEMS); items > 0; items--) {
        unsigned count = 1 + random_below(MOST_OF_AN_ITEM);
        buffer_print(&message, "%u of catalogue/product-%u\n", count, random_below(PRODUCTS));
    }
    return message.text;
}
