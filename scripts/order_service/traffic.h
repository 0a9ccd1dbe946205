/* Stands in for the network: the same orders on every run. */
#ifndef ORDER_SERVICE_TRAFFIC_H
#define ORDER_SERVICE_TRAFFIC_H

/* The caller frees it. */
char *traffic_next_message(void);

#endif
