/* The shim's voice: one line on stderr, starting "mcxt: ", without stdio or malloc. */
#ifndef MCXT_MESSAGE_H
#define MCXT_MESSAGE_H

/* Formats as text_format() does.  Keeps errno.  Control characters come out escaped. */
__attribute__((format(printf, 1, 2))) void message(const char *format, ...);

/* The same, then abort(). */
__attribute__((format(printf, 1, 2), noreturn, cold)) void message_fatal(const char *format, ...);

#endif
