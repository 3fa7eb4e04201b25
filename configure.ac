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
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing (Debian: pkgconf)])])
PKG_PROG_PKG_CONFIG

dnl SOFTHFI_MISSING(WHAT, DEBIAN-PACKAGE) notes a dependency, so that one run names them all.
AC_DEFUN([SOFTHFI_MISSING], [AS_VAR_APPEND([missing], ["${as_nl}  $1 (Debian: $2)"])])
dnl SOFTHFI_LEFT_OUT(PART, WHAT, DEBIAN-PACKAGE) notes a part that this build goes without.
AC_DEFUN([SOFTHFI_LEFT_OUT],
    [AS_VAR_APPEND([left_out], ["${as_nl}  $1, for want of $2 (Debian: $3)"])])
dnl SOFTHFI_OPTIONAL(name, PART, WHAT, DEBIAN-PACKAGE, CHECK) makes --with-name, which insists on
dnl a dependency, and --without-name. CHECK sets have_name to yes, which then gives HAVE_NAME.
AC_DEFUN([SOFTHFI_OPTIONAL], [
    AC_ARG_WITH([$1],
        [AS_HELP_STRING([--without-$1], [leave out $2 (default: use $3 if it is found)])])
    have_$1=no
    AS_CASE([$with_$1], [no], [], [yes | ""], [$5],
        [AC_MSG_ERROR([--with-$1 takes no value: PKG_CONFIG_PATH and MPICC say where to look])])
    AS_CASE([$have_$1:$with_$1],
        [yes:*], [AC_DEFINE([HAVE_]m4_toupper([$1]), [1], [$3 is available.])],
        [no:yes], [SOFTHFI_MISSING([$3], [$4])],
        [no:no], [AS_VAR_APPEND([left_out], ["${as_nl}  $2, as --without-$1 asks"])],
        [SOFTHFI_LEFT_OUT([$2], [$3], [$4])])
    AM_CONDITIONAL([HAVE_]m4_toupper([$1]), [test "$have_$1" = yes])])
missing=
left_out=
AS_IF([test -z "$PKG_CONFIG"], [SOFTHFI_MISSING([pkg-config, to find the libraries], [pkgconf])])

# The platform. Shared layouts and packets are read in place, and the wires use Linux's calls.
AC_MSG_CHECKING([for little-endian 64-bit Linux])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined __linux__ || !defined __LP64__ || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error
#endif
]])], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([SoftHFI runs only on little-endian 64-bit Linux, and this is $host])])

AC_LANG([C++])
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

# Linux 4.18's headers lack these numbers. The code copes when the running kernel refuses one.
dnl SOFTHFI_LINUX_NUMBER(NAME, VALUE, HEADER)
AC_DEFUN([SOFTHFI_LINUX_NUMBER],
    [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([@%:@include <$3>], [return $1;])], [],
        [AC_DEFINE([$1], [$2], [From Linux.])])])
SOFTHFI_LINUX_NUMBER([MADV_POPULATE_READ], [22], [sys/mman.h])
SOFTHFI_LINUX_NUMBER([MADV_POPULATE_WRITE], [23], [sys/mman.h])
SOFTHFI_LINUX_NUMBER([P_PIDFD], [3], [sys/wait.h])
SOFTHFI_LINUX_NUMBER([SYS_pidfd_open], [434], [sys/syscall.h])
SOFTHFI_LINUX_NUMBER([SYS_pidfd_send_signal], [424], [sys/syscall.h])
SOFTHFI_LINUX_NUMBER([UDP_GRO], [104], [netinet/udp.h])
SOFTHFI_LINUX_NUMBER([UDP_SEGMENT], [103], [netinet/udp.h])

# Before glibc 2.34, these have libraries of their own. Libtool drops -pthread from a C++ library.
AC_SEARCH_LIBS([dladdr], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])

# The provider.
PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17], [],
    [SOFTHFI_MISSING([libfabric 1.17 or later], [libfabric-dev])])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1], [],
    [SOFTHFI_MISSING([hwloc 2.1 or later], [libhwloc-dev])])
PKG_CHECK_MODULES([ISAL], [libisal >= 2.30], [],
    [SOFTHFI_MISSING([ISA-L 2.30 or later], [libisal-dev])])
PKG_CHECK_MODULES([SODIUM], [libsodium >= 1.0.18], [],
    [SOFTHFI_MISSING([libsodium 1.0.18 or later], [libsodium-dev])])
SOFTHFI_OPTIONAL([verbs], [the verbs wire], [libibverbs], [libibverbs-dev],
    [PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.11.32], [have_verbs=yes], [:])])
SOFTHFI_OPTIONAL([rdmacm], [librdmacm's calls on softhfi0], [librdmacm], [librdmacm-dev],
    [AS_IF([test "$have_verbs" = yes],
        [PKG_CHECK_MODULES([RDMACM], [librdmacm >= 1.3.32], [have_rdmacm=yes], [:])])])

# The accelerator's engines.
PKG_CHECK_MODULES([HWY], [libhwy >= 1.0.3], [],
    [SOFTHFI_MISSING([Highway 1.0.3 or later], [libhwy-dev])])
SOFTHFI_OPTIONAL([opencl], [the OpenCL engine], [OpenCL], [ocl-icd-opencl-dev],
    [PKG_CHECK_MODULES([OPENCL], [OpenCL], [have_opencl=yes], [:])])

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
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])],
    [SOFTHFI_MISSING([libcsv], [libcsv-dev])])
# Where GNU libiconv is installed, its header hides that of the C library.
AC_CHECK_LIB([iconv], [libiconv_open], [AC_SUBST([ICONV_LIBS], [-liconv])])
PKG_CHECK_MODULES([YAML], [yaml-cpp >= 0.7], [],
    [SOFTHFI_MISSING([yaml-cpp 0.7 or later], [libyaml-cpp-dev])])
SOFTHFI_OPTIONAL([cfitsio], [reading FITS tables], [CFITSIO], [libcfitsio-dev],
    [PKG_CHECK_MODULES([CFITSIO], [cfitsio], [have_cfitsio=yes], [:])])

# MPI programs are compiled like all others, with the flags that the MPI's wrapper would add. The
# provider needs no MPI, and serves any.
AC_ARG_VAR([MPICC], [the compiler wrapper of the MPI that tpacf, tests and benchmarks use])
SOFTHFI_OPTIONAL([mpi], [tpacf on several ranks, the demo and the MPI tests], [MPI],
    [libopenmpi-dev], [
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
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[MPI_Init(0, 0);]])], [have_mpi=yes])
    CPPFLAGS=$user_CPPFLAGS LIBS=$user_LIBS
    AC_MSG_RESULT([$have_mpi])])
AC_SUBST([MPI_CFLAGS])
AC_SUBST([MPI_LIBS])

# The PML needs the internal headers of that MPI, which must be an Open MPI 4.1 for plain host memory.
# Its free lists swap 16 bytes at once.
AS_CASE([$host_cpu], [x86_64], [PML_CFLAGS=-mcx16])
AC_SUBST([PML_CFLAGS])
have_pml=no
AS_IF([test "$have_mpi" = yes], [
    AC_MSG_CHECKING([for the internal headers of Open MPI 4.1])
    AC_LANG_PUSH([C])
    user_CPPFLAGS=$CPPFLAGS user_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $MPI_CFLAGS $PML_CFLAGS" LIBS="$LIBS $MPI_LIBS -lopen-pal"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[
#include <ompi_config.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/message/message.h>
#include <opal/mca/pmix/pmix.h>
#if OMPI_MAJOR_VERSION != 4 || OMPI_MINOR_VERSION != 1 || MCA_ompi_pml_DIRECT_CALL
#error
#elif OPAL_CUDA_SUPPORT || OPAL_ENABLE_HETEROGENEOUS_SUPPORT
#error
#endif
]], [[return ompi_message_alloc()->peer + OMPI_PROC_ENDPOINT_TAG_PML;]])], [have_pml=yes],
        [SOFTHFI_LEFT_OUT([the PML], [Open MPI 4.1 with its internal headers], [libopenmpi-dev])])
    CPPFLAGS=$user_CPPFLAGS LIBS=$user_LIBS
    AC_LANG_POP([C])
    AC_MSG_RESULT([$have_pml])])
AM_CONDITIONAL([HAVE_PML], [test "$have_pml" = yes])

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

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these dependencies are missing:$missing])])

# A directory is compiled as one large unit, in which GCC would stop inlining before it reached the
# short ways of sending.
AC_MSG_CHECKING([whether the compiler's limit on inlining can be raised])
plain_flags=$CXXFLAGS
INLINING=--param=inline-unit-growth=200
CXXFLAGS="$CXXFLAGS -Werror $INLINING"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int one = 1;]])], [], [INLINING=])
CXXFLAGS=$plain_flags
AC_MSG_RESULT([${INLINING:-no}])
AC_SUBST([INLINING])

# Options for developers.
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
        [build with the address and behaviour sanitizers, or with the thread sanitizer])])
# Without -fno-sanitize-recover, undefined behaviour is printed and its test still passes.
# The check of virtual tables opens a pipe, so it raises false alarms at the limit on descriptors.
# GCC warns of each fence that ThreadSanitizer cannot see: ours order memory between processes.
AS_CASE([${enable_sanitizers:-no}],
    [no], [sanitizers=],
    [yes], [sanitizers="-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all"],
    [thread], [sanitizers="-fsanitize=thread -Wno-tsan"],
    [AC_MSG_ERROR([--enable-sanitizers takes thread, or no value])])
AS_IF([test -n "$sanitizers"], [
    CFLAGS="$CFLAGS $sanitizers -fno-omit-frame-pointer"
    CXXFLAGS="$CXXFLAGS $sanitizers -fno-omit-frame-pointer"])
AM_CONDITIONAL([SANITIZED], [test -n "$sanitizers"])

AC_CONFIG_FILES([Makefile softhfi.pc])
AC_OUTPUT

AS_IF([test -n "$left_out"], [AC_MSG_NOTICE([this build leaves out:$left_out])])
