#!/usr/bin/env bats
# The softhfi command as a whole: its usage, its manual, its diagnosis and its installation.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# Installs this build under another name than it was configured for, and puts it first in PATH.
install_moved() {
    local staged=$BATS_FILE_TMPDIR/staged
    [[ -e $staged ]] || MAKEFLAGS='' make -s -C "$BUILD_DIR" install DESTDIR="$staged"
    cp -a "$staged" 'a new place'
    installed=$(find "$PWD" -type f -name softhfi)
    provider=$(find "$PWD" -name libsofthfi-fi.so)
    PATH=${installed%/*}:$PATH
}

@test "a wrong command line gets its reason, a pointer to the help and status 2" {
    while IFS='|' read -r words reason; do
        # shellcheck disable=SC2086 # several words
        run -2 softhfi $words
        has "$output" "$reason"
        has "$output" "Try 'softhfi --help'."
    done <<'END'
|subcommand is required
walk|not expected: walk
run|expected -- and then a command
run --|expected -- and then a command
run true|not expected: true
run --fast -- true|not expected: --fast
run --print-env -- true|no command is expected
run --print-env --stats file|excludes
info -- true|no command is expected
END
}

@test "softhfi(1) gives exactly the environment that run sets" {
    local page=$SOURCE_DIR/man/softhfi.1.md
    same "$(sed -n 's/^    \([A-Z][A-Za-z0-9_]*\)=.*/\1/p' "$page" | sort -u)" \
        "$(I_MPI_ROOT=/opt/intel softhfi run --print-env | grep -oP '^export \K\w+' | sort)"
    run -1 env -u I_MPI_ROOT softhfi run -- printenv MPIR_CVAR_CH4_OFI_ENABLE_ATOMICS
}

@test "an installation works after a move, and through a symbolic link" {
    use_mpi ompi4
    install_moved
    [[ $provider == */libfabric/libsofthfi-fi.so ]]
    ln -s "$installed" link
    same "$(./link run -- printenv FI_PROVIDER_PATH)" "${provider%/*}"
    counted -- "$mpirun" --mca pml softhfi -n 2 "$checked" send.ready
    counters '.rendezvous_sent == 2'
    counted -- "$mpirun" --mca pml cm -n 2 "$checked" send.ready datatype.mrecv_part
    counters '.rendezvous_sent == 2'
}

@test "info shows the adapter and the host, and finds the provider" {
    FI_SOFTHFI_JOB_KEY=hush run -0 softhfi info
    grep -E "^  provider +found, $BUILD_DIR/prov/.libs/libsofthfi-fi.so$" <<<"$output"
    grep -E '^  SDMA engines +4, ' <<<"$output"
    grep -E '^  address +127.0.0.1$' <<<"$output"
    grep -E '^  FI_SOFTHFI_IFACE +lo$' <<<"$output"
    grep -E "^  CPUs .* may use $(nproc)$" <<<"$output"
    [[ $output != *hush* ]]
}

@test "info says why the provider is not found" {
    FI_SOFTHFI_WIRE=pigeon run -1 softhfi info
    has "$output" "not found: FI_SOFTHFI_WIRE=pigeon: expected"

    install_moved
    echo damaged >"$provider"
    run -1 softhfi info
    has "$output" "not found: $provider: file too short"

    rm "$provider"
    run -1 softhfi info
    has "$output" "not found: $provider: cannot open"
    run -125 softhfi run -- true
    has "$output" "cannot read the provider $provider"
}

@test "info tells whether cross-memory copy is allowed" {
    need strace
    strace -o /dev/null true || skip "ptrace is forbidden here"
    local inject=(strace -f -o /dev/null -e 'trace=process_vm_readv,process_vm_writev' -e)
    run -0 "${inject[@]}" inject=process_vm_readv,process_vm_writev:retval=4 softhfi info
    grep -E '^  cross-memory copy +allowed$' <<<"$output"
    run -0 "${inject[@]}" inject=process_vm_readv:error=ENOSYS softhfi info
    grep -E '^  cross-memory copy +refused \(Function not implemented\)' <<<"$output"
}
