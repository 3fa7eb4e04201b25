# What the tests that configure and build SoftHFI afresh share.

# shellcheck source=../mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# They take nothing from the make that runs them.
unset MAKEFLAGS MFLAGS MAKELEVEL DESTDIR CI

# configured VARIABLE: its value in the build under test.
configured() {
    sed -n "s/^$1 = //p" "$BUILD_DIR/Makefile"
}

# The dependencies that configure has --with and --without for.
optional() {
    "$SOURCE_DIR/configure" --help | grep -oP '^  --without-\K[a-z]+'
}
