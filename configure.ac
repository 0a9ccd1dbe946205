AC_PREREQ([2.69])
AC_INIT([mcxt], [0.2.0])
AC_CONFIG_SRCDIR([src/compiler.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])

AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

MCXT_HOST
AC_PROG_CC
MCXT_TARGET
MCXT_TEST_TOOLS
AM_PROG_AR
MCXT_STATIC
LT_INIT

AC_CHECK_TOOL([OBJCOPY], [objcopy], [no])
AS_IF([test "x$OBJCOPY" = xno], [AC_MSG_ERROR([objcopy is missing: install the package binutils])])
AC_CHECK_PROG([PYTHON], [python3], [python3], [false])
AC_PATH_PROG([LDCONFIG], [ldconfig], [:], [$PATH:/sbin:/usr/sbin])

AC_ARG_ENABLE([werror],
              [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

# A library of its own before glibc 2.34.
AC_SEARCH_LIBS([dlinfo], [dl])

MCXT_JEMALLOC

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
