#!/usr/bin/env bats
# SoftHFI builds and runs on glibc 2.28 and Linux 4.18, which RHEL 8 has. Its other libraries are
# conda-forge's, and so much newer than Debian's.

# shellcheck source=tests/install/common.bash
source "$SOURCE_DIR/tests/install/common.bash"

conda_old=${SOFTHFI_CONDA_ROOT:-}/conda-old
sysroot=$conda_old/x86_64-conda-linux-gnu/sysroot
prefix=$BATS_FILE_TMPDIR/prefix
# What is linked with these runs on the old C library, and not on this machine's.
link_flags=("-L$conda_old/lib" "-Wl,-rpath-link,$conda_old/lib"
    "-Wl,--dynamic-linker=$sysroot/lib64/ld-2.28.so"
    "-Wl,--disable-new-dtags,-rpath,$conda_old/lib:$sysroot/lib64")

old_cc() {
    "$conda_old/bin/x86_64-conda-linux-gnu-gcc" "$@" "${link_flags[@]}"
}

setup_file() {
    [[ -d $sysroot ]] || return 0
    cd "$BATS_FILE_TMPDIR" || return
    make -s -C "$BUILD_DIR" distdir distdir="$PWD/source"
    # conda-forge has no libcsv, and Debian's asks for no newer C library.
    mkdir csv
    ln -s /usr/include/csv.h "$(cc -print-file-name=libcsv.so)"* csv
    local compilers=$conda_old/bin/x86_64-conda-linux-gnu
    ! command -v ccache >/dev/null || compilers="ccache $compilers"
    export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
    cd source || return
    PKG_CONFIG_LIBDIR=$conda_old/lib/pkgconfig:$conda_old/share/pkgconfig \
        ./configure --prefix="$prefix" --without-mpi --disable-dependency-tracking \
        CC="$compilers-gcc" CXX="$compilers-g++" CFLAGS=-O0 CXXFLAGS=-O0 \
        CPPFLAGS="-isystem $conda_old/include -isystem ../csv" \
        LDFLAGS="${link_flags[*]} -L$BATS_FILE_TMPDIR/csv -Wl,-rpath,$BATS_FILE_TMPDIR/csv" \
        HWLOC_CFLAGS=' ' HWLOC_LIBS=-lhwloc TOML_CFLAGS=' ' TOML_LIBS=' '
    make -j "${JOBS:-$(nproc)}"
    make install
}

setup() {
    need_conda old
    need strace
    cd "$BATS_TEST_TMPDIR" || return
    PATH=$prefix/bin:$PATH
}

# old_kernel COMMAND...: refuses the system calls, or the features of them, that Linux 4.18 lacks.
old_kernel() {
    local calls=pidfd_open,pidfd_send_signal,close_range,clone3,madvise,userfaultfd
    bounded strace --follow-forks --seccomp-bpf -o refused -e trace=$calls \
        -e inject=$calls:error=ENOSYS "$@"
}

build_ring() {
    use_launcher mpich
    old_cc "$SOURCE_DIR/examples/mpi_ring.c" -o ring -I"$conda/include" -L"$conda/lib" -lmpi \
        -Wl,-rpath,"$conda/lib"
}

build_cxl_examples() {
    local name
    for name in cxl_host cxl_device; do
        old_cc "$SOURCE_DIR/examples/$name.c" -o $name -I"$prefix/include" -I"$conda_old/include" \
            -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lsofthfi-device -lfabric
    done
}

@test "the programs run on the old C library" {
    has "$(LD_TRACE_LOADED_OBJECTS=1 softhfi)" "libc.so.6 => $sysroot/"
    has "$(old_kernel softhfi sim reroute)" 'All times and rates are modelled.'
}

@test "an MPI job runs over shm and udp" {
    build_ring
    local wire
    for wire in shm udp; do
        FI_SOFTHFI_STATS=$PWD/$wire.json run -0 old_kernel "$mpirun" -n 3 softhfi run --wire $wire -- ./ring
        same "$output" 'the message visited 3 ranks'
        grep -q '"messages_received": *[1-9]' $wire.json
    done
}

@test "a modelled fabric carries a job, and ends with it" {
    build_ring
    run -0 old_kernel softhfi run --wire fabric -- ./ring # strace waits for the model too
    same "$output" 'the message visited 1 ranks'
}

@test "tpacf counts as it does here, through an accelerator" {
    local options=(--data sky/data.csv --randoms sky/randoms.csv --min 1 --max 100)
    counts() { grep -v '^#' | cut -d , -f 3-5; }
    tpacf mock sky --points 300
    old_kernel tpacf "${options[@]}" >table.csv
    same "$(counts <table.csv)" "$("$BUILD_DIR/util/tpacf/tpacf" "${options[@]}" | counts)"
    grep -q 'pidfd_open.*INJECTED' refused
}

@test "coherent pages are refused on an old kernel, and work on a new one" {
    build_cxl_examples
    run ! old_kernel softhfi run -- ./cxl_host ./cxl_device
    has "$output" 'open the region with SOFTHFI_REGION_EXPLICIT'
    run bounded softhfi run -- ./cxl_host ./cxl_device
    [[ $output != *userfaultfd* ]] || skip "$output"
    same "$status $output" $'0 total 49995000\ntotal 50000000'
}
