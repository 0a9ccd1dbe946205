/* Punycode (RFC 3492), in which Rust's symbols hold identifiers that are not ASCII. */
#ifndef MCXT_PUNYCODE_H
#define MCXT_PUNYCODE_H

#include "site/plain_name.h"

/*
 * Appends the identifier as UTF-8.  Rust's delimiter is an underscore, where the RFC has a hyphen.
 * False if `encoded` is malformed or the result does not fit.
 */
bool punycode_decode(struct bytes encoded, struct plain_name *name);

#endif
