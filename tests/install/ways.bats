#!/usr/bin/env bats
# Each way to install SoftHFI gives an ordinary user a product that works once its source has gone.

# shellcheck source=tests/install/common.bash
source "$SOURCE_DIR/tests/install/common.bash"

setup_file() {
    # Other users cannot enter Bats's own directories.
    WORK=$(mktemp -d)
    export WORK
    chmod 755 "$WORK"
    umask 022
    make -s -C "$BUILD_DIR" dist
    VERSION=$(softhfi --version | cut -d ' ' -f 2)
    export VERSION
    mv "$BUILD_DIR/softhfi-$VERSION.tar.gz" "$WORK/softhfi.tar.gz"
}

teardown_file() {
    rm -rf "$WORK"
}

setup() {
    local here=$WORK/$BATS_TEST_NUMBER
    umask 022
    mkdir "$here" "$here/home"
    ((EUID != 0)) || chown nobody "$here/home"
    cd "$here/home" || return
    tree=$here/tree prefix=$here/prefix
    system=() # a command under which the installation is to be seen

    # These builds have the flags of the build under test, and like it lie two directories below
    # their source, so ccache gives them its objects.
    local name
    for name in CFLAGS CXXFLAGS CPPFLAGS; do
        export $name="$(configured $name)"
    done
    [[ -z $(configured WERROR) ]] || export enable_werror=yes
    export CCACHE_BASEDIR=$WORK CCACHE_NOHASHDIR=1 JOBS=${JOBS:-$(nproc)}
    # debhelper gives its build a home of its own, where ccache would start another cache.
    ! command -v ccache >/dev/null || export CCACHE_DIR=${CCACHE_DIR:-$(ccache --get-config cache_dir)}
    PATH=/usr/lib/ccache:$PATH
}

# unpack DIRECTORY
unpack() {
    mkdir "$1"
    tar -xf "$WORK/softhfi.tar.gz" -C "$1" --strip-components 1 --no-same-owner
}

# Clones into $tree a repository whose one commit is the source as it stands.
clone() {
    need git
    local origin=$WORK/origin.git source=$SOURCE_DIR
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    if [[ ! -e $origin ]]; then
        if [[ ! -e $source/.git ]]; then
            source=$WORK/unpacked
            unpack "$source"
        fi
        git init -q --bare -b main "$origin"
        local git=(git -C "$source" --git-dir="$origin" --work-tree=.)
        "${git[@]}" add --all
        "${git[@]}" -c user.name=SoftHFI -c user.email=tests@softhfi.invalid commit -qm Snapshot
    fi
    git clone -q "file://$origin" "$tree"
    [[ ! -e $tree/configure ]]
}

# dev ARGUMENT...: the clone's, which must not install packages on this machine.
dev() {
    local refusers=$BATS_TEST_TMPDIR
    ln -s /bin/false "$refusers/apt-get"
    ln -s /bin/false "$refusers/sudo"
    PATH=$refusers:$PATH run "$tree/dev" "$@"
    [[ ${lines[0]} != 'dev: installing '* ]] || skip "./dev $1 needs ${lines[0]#*installing }"
    same "$status" 0
}

# as_user [VARIABLE=VALUE...] COMMAND...: without privilege, and with none of our environment but
# what keeps a job on loopback.
as_user() {
    local drop=()
    ((EUID != 0)) || drop=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    bounded "${system[@]}" "${drop[@]}" env -i HOME="$PWD" PATH="$prefix/bin:/usr/bin:/bin" \
        FI_SOFTHFI_IFACE=lo OMPI_MCA_oob_tcp_if_include=lo "$@"
}

# job PROGRAM...: on two ranks, whose counters go to stats.json.
job() {
    as_user softhfi run --stats stats.json -- \
        "$mpirun" --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n 2 "$@"
}

# tpacf_counts LAUNCHER...: the installed tpacf counts as the one in the build tree does.
tpacf_counts() {
    local options=(--data sky/data.csv --randoms sky/randoms.csv --min 1 --max 100)
    [[ -e sky ]] || as_user tpacf mock sky --points 1000
    "$@" tpacf "${options[@]}" >table.csv
    grep -v '^#' table.csv | cut -d , -f 3-5 >counts
    same "$(wc -l <counts)" 11
    same "$(<counts)" "$("$BUILD_DIR/util/tpacf/tpacf" "${options[@]}" --engine reference |
        grep -v '^#' | cut -d , -f 3-5)"
}

# This Python program counts on the accelerators that its arguments name, if there are any.
count_three='import sys, tpacf
points = tpacf.Catalog(xyz=[[0, 0, 0], [0, 0, 1], [0, 0, 8]])
counts = tpacf.count(points, mode="s", edges=[0, 1.5, 5], box=10, accelerators=sys.argv[1:] or None)
print(counts.pairs)'

# module_counts COMMAND...: that Python has the module, and it counts.
module_counts() {
    same "$(as_user "$@" -c "$count_three")" '[1 2]'
}

# The module in $prefix finds the rest of that installation.
module_offloads() {
    same "$(as_user PYTHONPATH="$prefix/lib/python3/dist-packages" /usr/bin/python3 \
        -c "$count_three" cpu)" '[1 2]'
}

examples_build_and_run() {
    local name flags libdir
    local config=(as_user PKG_CONFIG_PATH="$prefix/lib/pkgconfig" pkg-config softhfi)
    same "$("${config[@]}" --modversion)" "$VERSION"
    read -ra flags < <("${config[@]}" --cflags --libs)
    for name in cxl_host cxl_device; do
        as_user cc "$prefix/share/doc/softhfi/examples/$name.c" -o $name "${flags[@]}"
    done
    libdir=$("${config[@]}" --variable libdir)
    run as_user LD_LIBRARY_PATH="$libdir" softhfi run -- ./cxl_host ./cxl_device
    [[ $output != *userfaultfd* ]] || skip "$output"
    same "$status $output" $'0 total 49995000\ntotal 50000000'
}

manual_is_found() {
    local page name
    for page in "$SOURCE_DIR"/man/*.md; do
        name=$(basename "$page" .md)
        has "$(as_user man -w "${name##*.}" "${name%.*}")" "$prefix/share/man/"
    done
    has "$(as_user man tpacf)" "tpacf --data FILE"
}

# The tools that `works` uses.
need_a_users_tools() {
    [[ -e $BUILD_DIR/tests/mpi/checked ]] || skip "this build has no MPI program"
    use_mpi ompi4
    need jq
    need lowdown
    need man
}

# Removes the source, and uses what is in $prefix.
works() {
    rm -rf "$tree"
    (($(as_user id -u) != 0))
    run -0 as_user softhfi info
    grep -E "^  provider +found, $prefix/lib/" <<<"$output"

    install -m 755 "$checked" checked
    same "$(job ./checked send.ready)" "ok send.ready"
    counters '.rendezvous_sent == 2'
    tpacf_counts as_user
    has "$(as_user softhfi sim)" "The scenarios in $prefix/share/softhfi/scenarios"
    module_counts PYTHONPATH="$prefix/lib/python3/dist-packages" /usr/bin/python3
    module_offloads
    manual_is_found
    examples_build_and_run
}

# The optional dependencies' libraries that the installed files name themselves.
optional_libraries() {
    find "$prefix" -type f -executable ! -name '*.la' -exec objdump -p {} + |
        grep -oP 'NEEDED +lib\K(OpenCL|cfitsio|mpi|ibverbs)\b' | LC_ALL=C sort -u | xargs
}

@test "from a clone, with dev install" {
    need_a_users_tools
    clone
    dev install "$prefix"
    same "$(optional_libraries)" "OpenCL cfitsio ibverbs mpi"
    works
    tpacf_counts job
    counters '.messages_received > 0'
}

@test "from the tarball, without the optional dependencies" {
    need_a_users_tools
    unpack "$tree"
    mkdir -p "$tree/build/plain"
    # shellcheck disable=SC2046 # several words
    run -0 env -C "$tree/build/plain" ../../configure --prefix="$prefix" \
        $(optional | sed 's/^/--without-/')
    same "$(grep -oP ', as --without-\K\w+' <<<"$output" | sort | xargs)" \
        "cfitsio mpi opencl rdmacm verbs"
    make -s -j "$JOBS" -C "$tree/build/plain" install >/dev/null
    empty "$(optional_libraries)"
    works

    run -1 as_user tpacf --data sky/data.csv --engine opencl
    has "$output" 'no accelerator "opencl" here'
    printf '%-2880s' 'SIMPLE  =                    T' >table.fits
    run -1 as_user tpacf --data table.fits
    has "$output" CFITSIO
    run -0 as_user "$mpirun" -n 1 tpacf --data sky/data.csv
    has "$output" "without MPI"
    run -1 as_user FI_SOFTHFI_WIRE=verbs softhfi info
    has "$output" "built without"
}

@test "the Python module alone, with pip from a checkout, a git URL and a wheel" {
    clone
    prefix=$prefix/venv
    /usr/bin/python3 -m venv --system-site-packages --without-pip "$prefix"
    local source pip=("$prefix/bin/python" -m pip --isolated --no-cache-dir)
    local offline=(--no-index --no-build-isolation --no-deps)
    # The first build is not in ccache, so it is not optimised. The others then find it there.
    export CFLAGS=-O0 CXXFLAGS=-O0 CCACHE_BASEDIR=
    bounded "${pip[@]}" wheel "${offline[@]}" --wheel-dir "$prefix" "$tree"
    for source in "$tree" "git+file://$tree" "$prefix/tpacf-$VERSION"-*-abi3-*.whl; do
        bounded "${pip[@]}" install "${offline[@]}" "$source"
        mv "$tree" "$tree.gone"
        module_counts python
        [[ -e $(echo "$prefix"/lib/*/site-packages/tpacf/py.typed) ]]
        run -0 ldd "$prefix"/lib/*/site-packages/tpacf/_library*.so
        [[ $output == *libhwy* && ! $output =~ lib(fabric|OpenCL|mpi) ]]
        run -1 as_user python -c "$count_three" cpu
        has "$output" "cannot offload: pip installs the module without libfabric"
        "${pip[@]}" uninstall --yes tpacf
        mv "$tree.gone" "$tree"
    done
}

@test "dev package builds a .deb in which lintian finds nothing" {
    need lintian
    clone
    dev package
    cp "$tree"/build/package/softhfi_*.deb "$WORK/softhfi.deb"
    rm -rf "$tree"
    lintian --fail-on error,warning --allow-root "$WORK/softhfi.deb"
    same "$(dpkg-deb --field "$WORK/softhfi.deb" Version)" "$VERSION"
    has "$(dpkg-deb --field "$WORK/softhfi.deb" Depends)" "libfabric1 ("
    run -0 dpkg-deb --contents "$WORK/softhfi.deb"
    has "$output" /libfabric/libsofthfi-fi.so
    has "$output" /softhfi/mca_pml_softhfi.so
    run -1 grep '\.la$' <<<"$output"

    # Its libraries lie deeper than is usual, and it can be moved all the same.
    dpkg-deb --extract "$WORK/softhfi.deb" "$tree"
    prefix=$tree/usr
    tpacf_counts as_user
    module_offloads
    has "$(as_user softhfi sim)" "The scenarios in $prefix/share/softhfi/scenarios"
}

@test "from the .deb, after which libfabric finds the provider with no variable set" {
    need_a_users_tools
    need fi_info
    [[ -e $WORK/softhfi.deb ]] || skip "the test before this one built no package"
    ((EUID == 0)) || skip "only root can install a package"
    prefix=/usr system=("$SOURCE_DIR/tests/install/overlaid" "$tree.layers")
    "${system[@]}" true || skip "overlays in a mount namespace are forbidden here"

    local before
    before=$(cksum /var/lib/dpkg/status)
    # Images for containers tell dpkg to drop manuals.
    "${system[@]}" dpkg --install --path-include='/usr/share/*' "$WORK/softhfi.deb"
    same "$(cksum /var/lib/dpkg/status)" "$before"
    has "$(as_user env -i fi_info -p softhfi)" "provider: softhfi"
    module_counts /usr/bin/python3
    works
    tpacf_counts job
    counters '.messages_received > 0'

    "${system[@]}" dpkg --purge softhfi
    run ! as_user env -i fi_info -p softhfi
}
