AC_PREREQ([2.69])
AC_INIT([SoftHFI], [0.1.0], [], [softhfi])
AC_CONFIG_SRCDIR([prov/local.mk])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AM_PROG_AR
LT_INIT([disable-static pic-only])
AC_LANG([C++])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing (Debian: pkgconf)])])
PKG_PROG_PKG_CONFIG

dnl SOFTHFI_MISSING(WHAT, DEBIAN-PACKAGE) notes a dependency, so that one run names them all.
AC_DEFUN([SOFTHFI_MISSING], [AS_VAR_APPEND([missing], ["${as_nl}  $1 (Debian: $2)"])])
dnl SOFTHFI_LEFT_OUT(PART, WHAT, DEBIAN-PACKAGE) notes a part that this build goes without.
AC_DEFUN([SOFTHFI_LEFT_OUT],
    [AS_VAR_APPEND([left_out], ["${as_nl}  $1, for want of $2 (Debian: $3)"])])
missing=
left_out=

# The platform. Shared layouts and packets are read in place, and the wires use Linux's calls.
AC_MSG_CHECKING([for little-endian 64-bit Linux])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined __linux__ || !defined __LP64__ || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error
#endif
]])], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([SoftHFI runs only on little-endian 64-bit Linux, and this is $host])])

AC_MSG_CHECKING([whether $CXX compiles C++20])
user_CXXFLAGS=$CXXFLAGS
CXXFLAGS="$CXXFLAGS -std=c++20"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#include <bit>
#include <span>
constinit int one = std::bit_cast<int>(1U);
]])], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    SOFTHFI_MISSING([a C++20 compiler], [g++])])
CXXFLAGS=$user_CXXFLAGS

# The provider.
PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17], [],
    [SOFTHFI_MISSING([libfabric 1.17 or later], [libfabric-dev])])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0], [],
    [SOFTHFI_MISSING([hwloc 2], [libhwloc-dev])])
PKG_CHECK_MODULES([ISAL], [libisal >= 2.30], [],
    [SOFTHFI_MISSING([ISA-L 2.30 or later], [libisal-dev])])
PKG_CHECK_MODULES([SODIUM], [libsodium >= 1.0.18], [],
    [SOFTHFI_MISSING([libsodium 1.0.18 or later], [libsodium-dev])])

# The accelerator's engines.
PKG_CHECK_MODULES([HWY], [libhwy >= 1.0.3], [],
    [SOFTHFI_MISSING([Highway 1.0.3 or later], [libhwy-dev])])
PKG_CHECK_MODULES([OPENCL], [OpenCL], [
    have_opencl=yes
    AC_DEFINE([HAVE_OPENCL], [1], [OpenCL is available.])], [
    have_opencl=no
    SOFTHFI_LEFT_OUT([the OpenCL engine], [OpenCL], [ocl-icd-opencl-dev])])
AM_CONDITIONAL([HAVE_OPENCL], [test "$have_opencl" = yes])

# The programs.
PKG_CHECK_MODULES([CLI11], [CLI11 >= 2.1], [],
    [SOFTHFI_MISSING([CLI11 2.1 or later], [libcli11-dev])])
PKG_CHECK_MODULES([FMT], [fmt >= 9], [],
    [SOFTHFI_MISSING([fmt 9 or later], [libfmt-dev])])
PKG_CHECK_MODULES([JSON], [nlohmann_json >= 3.11], [],
    [SOFTHFI_MISSING([nlohmann-json 3.11 or later], [nlohmann-json3-dev])])
PKG_CHECK_MODULES([TOML], [tomlplusplus >= 3.3], [],
    [SOFTHFI_MISSING([toml++ 3.3 or later], [libtomlplusplus-dev])])
PKG_CHECK_MODULES([ZLIB], [zlib], [], [SOFTHFI_MISSING([zlib], [zlib1g-dev])])
AC_CHECK_HEADER([fast_float/fast_float.h], [],
    [SOFTHFI_MISSING([fast_float], [libfast-float-dev])], [/* alone */])
PKG_CHECK_MODULES([CFITSIO], [cfitsio], [
    have_cfitsio=yes
    AC_DEFINE([HAVE_CFITSIO], [1], [CFITSIO is available.])], [
    have_cfitsio=no
    SOFTHFI_LEFT_OUT([reading FITS tables], [CFITSIO], [libcfitsio-dev])])
AM_CONDITIONAL([HAVE_CFITSIO], [test "$have_cfitsio" = yes])

# The manual.
AC_CHECK_PROGS([LOWDOWN], [lowdown])
AS_IF([test -z "$LOWDOWN"], [SOFTHFI_LEFT_OUT([the man pages], [lowdown], [lowdown])])
AM_CONDITIONAL([HAVE_LOWDOWN], [test -n "$LOWDOWN"])

# The tests.
PKG_CHECK_MODULES([CRITERION], [criterion >= 2.4], [have_criterion=yes], [
    have_criterion=no
    SOFTHFI_LEFT_OUT([the unit and API tests], [Criterion 2.4], [libcriterion-dev])])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

PKG_CHECK_MODULES([SECCOMP], [libseccomp], [have_seccomp=yes], [
    have_seccomp=no
    SOFTHFI_LEFT_OUT([the API tests and benchmarks], [libseccomp], [libseccomp-dev])])
AM_CONDITIONAL([HAVE_SECCOMP], [test "$have_seccomp" = yes])

AC_CHECK_PROGS([BATS], [bats])
AS_IF([test -z "$BATS"], [SOFTHFI_LEFT_OUT([the tests of whole programs], [Bats], [bats])])
AM_CONDITIONAL([HAVE_BATS], [test -n "$BATS"])

# MPI programs are compiled like all others, with the flags that the MPI's wrapper would add.
AC_ARG_VAR([MPICC], [the compiler wrapper of the MPI that tests and benchmarks use])
AC_CHECK_PROGS([MPICC], [mpicc.openmpi mpicc])
MPI_CFLAGS="-DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
MPI_LIBS=
for word in $(test -z "$MPICC" || $MPICC -show 2>/dev/null); do
    AS_CASE([$word],
        [-I*], [MPI_CFLAGS="$MPI_CFLAGS -isystem ${word@%:@-I}"],
        [-L* | -l* | -Wl,* | -pthread], [MPI_LIBS="$MPI_LIBS $word"])
done
AC_MSG_CHECKING([for MPI])
user_CPPFLAGS=$CPPFLAGS user_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$LIBS $MPI_LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[MPI_Init(0, 0);]])], [have_mpi=yes], [
    have_mpi=no
    SOFTHFI_LEFT_OUT([the MPI tests and benchmarks], [MPI], [libopenmpi-dev])])
CPPFLAGS=$user_CPPFLAGS LIBS=$user_LIBS
AC_MSG_RESULT([$have_mpi])
AC_SUBST([MPI_CFLAGS])
AC_SUBST([MPI_LIBS])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these dependencies are missing:$missing])])

# Options for developers.
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build with the address and behaviour sanitizers])])
AS_IF([test "$enable_sanitizers" = yes], [
    # Without -fno-sanitize-recover, undefined behaviour is printed and its test still passes.
    sanitizers="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
    CFLAGS="$CFLAGS $sanitizers"
    CXXFLAGS="$CXXFLAGS $sanitizers"])
AM_CONDITIONAL([SANITIZED], [test "$enable_sanitizers" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test -n "$left_out"], [AC_MSG_NOTICE([this build leaves out:$left_out])])
