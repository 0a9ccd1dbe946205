/* The shim's way through a fork. */
#ifndef MCXT_FORK_H
#define MCXT_FORK_H

/* Does nothing if a program's pthread_atfork() has already brought that about. */
void fork_register_handlers(void);

#endif
