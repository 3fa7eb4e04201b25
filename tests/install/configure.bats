#!/usr/bin/env bats
# What configure says on a machine that lacks something.

# shellcheck source=tests/install/common.bash
source "$SOURCE_DIR/tests/install/common.bash"

# configure_lacking PATTERN OPTION...: with no MPI, and no module of pkg-config's that matches.
configure_lacking() {
    # A source tree that has been configured in place refuses another build, but its links do not.
    mkdir -p source
    find "$SOURCE_DIR" -mindepth 1 -maxdepth 1 ! -name config.status -exec ln -sft source {} +
    printf '#!/bin/bash\n[[ ! $* =~ --exists.*(%s) ]] && exec pkg-config "$@"\n' "$1" >lacking
    chmod +x lacking
    source/configure PKG_CONFIG="$PWD/lacking" MPICC=false "${@:2}"
}

# The packages that the last configure named after a heading.
packages_after() {
    sed -n "/$1/,\$s/.*(Debian: \(.*\))$/\1/p" <<<"$output" | sort
}

@test "one run names every missing dependency, and dev and the package ask for the same" {
    # shellcheck disable=SC2046 # several words
    run -1 configure_lacking . ac_cv_header_fast_float_fast_float_h=no ac_cv_lib_csv_csv_parse=no \
        $(optional | sed 's/^/--with-/')
    local missing package
    missing=$(packages_after 'these dependencies are missing')
    same "$missing" "$(grep -oP '^ \K\S+-dev' "$SOURCE_DIR/debian/control" | sort)"
    for package in $missing; do
        grep -qw -- "$package" "$SOURCE_DIR/dev"
    done
}

@test "a missing compiler and pkg-config are named as such" {
    run -1 configure_lacking . CXX=false PKG_CONFIG=false
    packages_after 'these dependencies are missing' | grep -x g++
    packages_after 'these dependencies are missing' | grep -x pkgconf
}

@test "it goes on without the optional dependencies, and says what is left out" {
    run -0 configure_lacking 'OpenCL|cfitsio|libibverbs'
    has "$output" "the OpenCL engine, for want of OpenCL (Debian: ocl-icd-opencl-dev)"
    has "$output" "reading FITS tables, for want of CFITSIO (Debian: libcfitsio-dev)"
    has "$output" "the MPI tests, for want of MPI (Debian: libopenmpi-dev)"
    has "$output" "(Debian: libibverbs-dev)"
    has "$output" "(Debian: librdmacm-dev)"
    run -1 grep -E '^DEFS = .*HAVE_(OPENCL|CFITSIO|MPI|VERBS|RDMACM)' Makefile
}

@test "the tarball has every file of the repository, whatever its maker's machine lacks" {
    need git
    [[ -e $SOURCE_DIR/.git ]] || skip "the source is not a git checkout"
    configure_lacking 'OpenCL|cfitsio|libibverbs|criterion|libseccomp' ac_cv_prog_BATS= >/dev/null
    make -s distdir distdir=dist
    empty "$(comm -23 <(comm -23 <(tracked) <(tracked --deleted)) \
        <(find -L dist -type f -printf '%P\n' | sort))"
    [[ -e dist/dev && -n $(tracked) ]]
}

tracked() {
    git -C "$SOURCE_DIR" -c safe.directory='*' ls-files "$@" | sort
}
