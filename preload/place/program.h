/* What this process was started with, known even before libc's constructor has run. */
#ifndef MCXT_SETTINGS_PROCESS_H
#define MCXT_SETTINGS_PROCESS_H

#include "compiler.h"

/* Ends with NULL.  Makes no system call. */
char *const *process_environment(void);

/* File names that a user may know the process by.  Any but `best` may be NULL. */
struct process_names {
    const char *best; /* the script if there is one, else the program as it was started */
    const char *started_as;
    const char *first_argument; /* under #!, the interpreter as the script spells it */
    const char *executable;     /* with links resolved */
};

/* Looks at files, and changes errno.  `best` lasts, and the others only until main() runs. */
struct process_names process_find_names(void);

bool process_names_match(const struct process_names *names, const char *glob);

#endif
