/*
 * The service that scripts/demo measures.  It takes orders for a shop.
 *
 * In a rush, orders arrive faster than they are answered and a backlog builds up.  Each arrival
 * may also add a customer or an audit entry, which stay.  When the backlog has been worked off,
 * those few survivors lie scattered through the memory that it took.  Then trade is quiet.
 *
 * It is plain C that knows nothing of mcxt, and allocates everything through the same wrappers.
 */
#include "records.h"
#include "request.h"
#include "traffic.h"
#include "util.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RUSH_ORDERS = 150000,
    RUSH_ARRIVALS_PER_ANSWER = 4,
    QUIET_ORDERS = 50,
    QUIET_GAP_MICROSECONDS = 20000,
};

struct service {
    struct request *oldest; /* the backlog */
    struct request *newest;
    unsigned answered;
    uint64_t checksum; /* of the answers */
};

static void accept_order(struct service *service)
{
    char *message = traffic_next_message();
    struct request *request = request_parse(message);
    free(message);
    records_note_arrival(request);

    if (service->oldest == NULL)
        service->oldest = request;
    else
        service->newest->next = request;
    service->newest = request;
}

static void answer_oldest(struct service *service)
{
    struct request *request = service->oldest;
    service->oldest = request->next;

    const char *customer = request_field(request, "customer");
    struct buffer answer = {0};
    buffer_print(&answer, "accepted: %s\n", request_field(request, "order"));
    buffer_print(&answer, "orders by %s: %u\n", customer, records_orders_of(customer));
    buffer_print(&answer, "receipt: %016" PRIx64 "\n", hash_text(request->body));
    service->checksum += hash_text(answer.text);
    service->answered++;

    free(answer.text);
    request_free(request);
}

int main(void)
{
    struct service service = {0};

    for (unsigned arrivals = 1; arrivals <= RUSH_ORDERS; arrivals++) {
        accept_order(&service);
        if (arrivals % RUSH_ARRIVALS_PER_ANSWER == 0)
            answer_oldest(&service);
    }
    while (service.oldest != NULL)
        answer_oldest(&service);

    for (unsigned arrivals = 0; arrivals < QUIET_ORDERS; arrivals++) {
        usleep(QUIET_GAP_MICROSECONDS);
        accept_order(&service);
        answer_oldest(&service);
    }

    printf("%u orders answered, checksum %016" PRIx64 "\n", service.answered, service.checksum);
    records_print_summary();
    return EXIT_SUCCESS;
}
