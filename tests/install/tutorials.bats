#!/usr/bin/env bats
# The README's examples and the tutorials work as they are written, on an installed SoftHFI.

# shellcheck source=tests/install/common.bash
source "$SOURCE_DIR/tests/install/common.bash"

setup_file() {
    local staged=$BATS_FILE_TMPDIR/staged prefix
    make -s -C "$BUILD_DIR" install DESTDIR="$staged"
    prefix=$(dirname "$(find "$staged" -type f -name softhfi -printf %h)")
    sed -i "s|^prefix=.*|prefix=$prefix|" "$prefix/lib/pkgconfig/softhfi.pc"
    export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
    export PYTHONPATH=$prefix/lib/python3/dist-packages
}

follow() {
    bounded "$SOURCE_DIR/tests/install/follow" "$1"
}

@test "a page fails if a command fails, or prints something else" {
    printf '%s\n' '```text a.txt' 'one  (1)' two '```' '```console' '$ cat a.txt' >start
    printf '%s\n' 'one (...)' two '```' | cat start - >right.md
    printf '%s\n' two 'one (1)' '```' | cat start - >reordered.md
    printf '%s\n' '$ false' '```' | cat start - >failing.md
    run -0 follow right.md
    rm a.txt
    run -1 follow reordered.md
    run -1 follow failing.md
    run -1 follow /dev/null
}

@test "the README's examples" {
    need mpicc
    ln -s "$SOURCE_DIR/examples" .
    follow "$SOURCE_DIR/README.md"
}

@test "the MPI tutorial" {
    need mpicc
    follow "$SOURCE_DIR/man/softhfi_tutorial_mpi.7.md"
}

@test "the fabric tutorial" {
    need mpicc
    follow "$SOURCE_DIR/man/softhfi_tutorial_fabric.7.md"
}

@test "the prediction tutorial" {
    need mpicc
    follow "$SOURCE_DIR/man/softhfi_tutorial_predict.7.md"
}

@test "the tpacf tutorial" {
    follow "$SOURCE_DIR/man/softhfi_tutorial_tpacf.7.md"
}

@test "the Python tutorial" {
    # ./dev installs astropy for Debian's Python, which may not be the first.
    mkdir bin
    ln -s /usr/bin/python3 bin
    PATH=$PWD/bin:$PATH follow "$SOURCE_DIR/man/softhfi_tutorial_python.7.md"
}

@test "the CXL tutorial" {
    follow "$SOURCE_DIR/man/softhfi_tutorial_cxl.7.md"
}
