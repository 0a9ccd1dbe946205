# MCXT_JEMALLOC
# -------------
# Finds the jemalloc archive that the shim links privately.  Sets JEMALLOC_ARCHIVE,
# JEMALLOC_TLS_MOVED and the conditional WITH_JEMALLOC, and defines MCXT_WITH_JEMALLOC and
# MCXT_JEMALLOC_TLS_MOVED.  Configure with mcxt_cv_jemalloc_tls_moved=no to leave its TLS alone.
AC_DEFUN([MCXT_JEMALLOC], [
AC_REQUIRE([AM_PROG_AS])
AC_ARG_WITH([jemalloc],
            [AS_HELP_STRING([--with-jemalloc@<:@=PATH@:>@],
                            [link this libjemalloc_pic.a, or the one under this prefix])
AS_HELP_STRING([--without-jemalloc], [build the shim with no jemalloc inside])],
            [], [with_jemalloc=yes])
AS_IF([test "x$with_jemalloc" != xno], [
    _MCXT_JEMALLOC_FIND
    _MCXT_JEMALLOC_TRY_LINK
    _MCXT_JEMALLOC_TRY_MOVING_TLS
    AC_DEFINE([MCXT_WITH_JEMALLOC], [1], [Define if the shim has a private jemalloc.])
])
AM_CONDITIONAL([WITH_JEMALLOC], [test "x$with_jemalloc" != xno])
])

AC_DEFUN([_MCXT_JEMALLOC_FIND], [
mcxt_advice="install the package libjemalloc-dev (Debian, Ubuntu), give --with-jemalloc=PATH, or configure --without-jemalloc"
AC_MSG_CHECKING([for libjemalloc_pic.a])
AS_IF([test "x$with_jemalloc" = xyes],
      [JEMALLOC_ARCHIVE=`$CC $LDFLAGS -print-file-name=libjemalloc_pic.a`],
      [test -d "$with_jemalloc/lib"], [JEMALLOC_ARCHIVE=$with_jemalloc/lib/libjemalloc_pic.a],
      [test -d "$with_jemalloc"], [JEMALLOC_ARCHIVE=$with_jemalloc/libjemalloc_pic.a],
      [JEMALLOC_ARCHIVE=$with_jemalloc])
AS_IF([test -f "$JEMALLOC_ARCHIVE"], [AC_MSG_RESULT([$JEMALLOC_ARCHIVE])],
      [AC_MSG_RESULT([no])
       AC_MSG_ERROR([jemalloc's archive $JEMALLOC_ARCHIVE is missing: $mcxt_advice])])
AC_SUBST([JEMALLOC_ARCHIVE])

mcxt_headers=`AS_DIRNAME(["$JEMALLOC_ARCHIVE"])`/../include
AS_IF([test "x$with_jemalloc" != xyes && test -f "$mcxt_headers/jemalloc/jemalloc.h"],
      [CPPFLAGS="$CPPFLAGS -isystem $mcxt_headers"])
AC_CHECK_HEADER([jemalloc/jemalloc.h], [],
                [AC_MSG_ERROR([jemalloc's header is missing: $mcxt_advice])])
])

# The declaration is hidden, so that the link fails if the archive does not define the function.
# Without `-z text`, code that clang compiled for a fixed address would link with only a warning.
AC_DEFUN([_MCXT_JEMALLOC_TRY_LINK], [
AC_MSG_CHECKING([whether that archive can go into a shared library])
mcxt_saved_libs=$LIBS
LIBS="-shared -fPIC -Wl,-z,text $JEMALLOC_ARCHIVE"
AC_LINK_IFELSE([AC_LANG_SOURCE([[
__attribute__((visibility("hidden"))) void *mallocx(unsigned long size, int flags);
void *allocate(void) { return mallocx(1, 0); }]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([$JEMALLOC_ARCHIVE is not a position-independent jemalloc for $host_cpu with unprefixed names: $mcxt_advice])])
LIBS=$mcxt_saved_libs
])

AC_DEFUN([_MCXT_JEMALLOC_TRY_MOVING_TLS], [
AC_CACHE_CHECK([whether jemalloc's state can be moved out of TLS], [mcxt_cv_jemalloc_tls_moved],
    [AS_IF([CC="$CC" OBJCOPY="$OBJCOPY" PYTHON="$PYTHON" "$srcdir/preload/foreign/link-jemalloc" \
                "$JEMALLOC_ARCHIVE" conftest.o yes >&AS_MESSAGE_LOG_FD 2>&1],
           [mcxt_cv_jemalloc_tls_moved=yes], [mcxt_cv_jemalloc_tls_moved=no])
     rm -f conftest.o])
AS_IF([test "x$mcxt_cv_jemalloc_tls_moved" = xyes],
      [AC_DEFINE([MCXT_JEMALLOC_TLS_MOVED], [1], [Define if jemalloc's state is moved out of TLS.])])
AC_SUBST([JEMALLOC_TLS_MOVED], [$mcxt_cv_jemalloc_tls_moved])
])
