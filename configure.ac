AC_PREREQ([2.69])
AC_INIT([mcxt], [0.1.0])
AC_CONFIG_SRCDIR([src/compiler.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CANONICAL_HOST

AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AS_CASE([$host_os], [linux-gnu*], [],
        [AC_MSG_ERROR([mcxt needs Linux with glibc, and this is $host_os])])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([werror],
              [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

m4_ifndef([PKG_CHECK_MODULES],
          [m4_fatal([pkg-config's macros are missing: install the package pkg-config])])
PKG_CHECK_MODULES([CHECK], [check >= 0.12], [],
                  [AC_MSG_ERROR([the Check unit test library is missing: install the package check (Debian, Ubuntu) or check-devel (Fedora)])])

MCXT_JEMALLOC

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
