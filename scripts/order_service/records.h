/* What the service remembers for good: who its customers are, and the orders to be audited. */
#ifndef ORDER_SERVICE_RECORDS_H
#define ORDER_SERVICE_RECORDS_H

#include "request.h"

void records_note_arrival(const struct request *request);
unsigned records_orders_of(const char *customer_name);
void records_print_summary(void);

#endif
