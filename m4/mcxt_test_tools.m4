# MCXT_TEST_TOOLS
# ---------------
# Looks for what only `make check` needs, and lists what is not there in MISSING_TEST_TOOLS.
AC_DEFUN([MCXT_TEST_TOOLS], [
AC_BEFORE([$0], [LT_INIT])
AC_REQUIRE([AC_PROG_CXX])
AC_LANG_PUSH([C++])
# Libtool stops at a C++ compiler that does not work, unless its name is "no".
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <new>]])], [],
               [CXX=no MISSING_TEST_TOOLS="$MISSING_TEST_TOOLS g++"])
AC_LANG_POP([C++])

m4_ifndef([PKG_CHECK_MODULES],
          [m4_fatal([pkg-config's macros are missing: install the package pkg-config])])
# Newer releases of this macro stop configure where there is no pkg-config, unless told not to.
PKG_PROG_PKG_CONFIG([], [:])
PKG_CHECK_MODULES([CHECK], [check >= 0.12], [],
                  [MISSING_TEST_TOOLS="$MISSING_TEST_TOOLS check pkg-config"])
AC_SUBST([MISSING_TEST_TOOLS])
])
