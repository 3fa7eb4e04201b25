#!/usr/bin/env bats
# Jobs that span hosts, and networks that misbehave.
# shellcheck disable=SC2030,SC2031 # it does not see that a helper runs inside its test

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# across PERCENT_LOST ARGUMENT...: `softhfi run ARGUMENT...` on the first of two hosts.
across() {
    need_namespaces
    need nft
    bounded "$SOURCE_DIR/tests/mpi/two-hosts" "$1" softhfi run "${@:2}"
}

# settings_travel MPIRUN_OPTION...
settings_travel() {
    export FI_SOFTHFI_JOB_KEY="a key; with 'odd' \$text"
    across 0 --wire shm -- "$mpirun" "$@" -host 10.9.0.2 -n 1 \
        sh -c 'hostname; printenv FI_PROVIDER_PATH FI_SOFTHFI_WIRE FI_SOFTHFI_JOB_KEY MINE LD_PRELOAD' >seen
    same "$(<seen)" "$(printf '%s\n' far "$BUILD_DIR/prov/.libs" shm "$FI_SOFTHFI_JOB_KEY" kept \
        "$BUILD_DIR/prov/.libs/libsofthfi-mpi.so")"
    [[ -s ssh.log ]]
    run -1 grep 'a key' ssh.log
}

@test "Open MPI 4: settings and the key reach a remote rank, but no command line" {
    use_launcher ompi4
    settings_travel -x MINE=kept
}

@test "Open MPI 5: settings and the key reach a remote rank, but no command line" {
    use_launcher ompi5
    settings_travel -x MINE=kept
}

@test "MPICH: settings and the key reach a remote rank, but no command line" {
    use_launcher mpich
    settings_travel -genv MINE kept
}

# keys_agree: with a softhfi for each rank, on both hosts.
keys_agree() {
    need_namespaces
    need nft
    run -0 --separate-stderr bounded "$SOURCE_DIR/tests/mpi/two-hosts" 0 \
        "$mpirun" -host 10.9.0.1,10.9.0.2 -n 2 softhfi run -- printenv FI_SOFTHFI_JOB_KEY
    [[ -s ssh.log && ${lines[0]} =~ ^[0-9a-f]{32}$ ]]
    same "${lines[*]}" "${lines[0]} ${lines[0]}"
}

@test "Open MPI 4: ranks on two hosts arrive at one key" {
    use_launcher ompi4
    keys_agree
}

@test "Open MPI 5: ranks on two hosts arrive at one key" {
    use_launcher ompi5
    keys_agree
}

@test "MPICH: ranks on two hosts arrive at one key" {
    use_launcher mpich
    keys_agree
}

@test "hpcc verifies on two hosts, two ranks on each, while the link loses 2% of packets" {
    use_launcher ompi4
    hpcc_verifies across 2 --stats stats.json -- "$mpirun" -host 10.9.0.1:2,10.9.0.2:2 -n 4
    same "$(jq -c '[.endpoints[].host] | unique' stats.json)" '["far","near"]'
    (($(<lost) > 0))
    counters '.retransmits > 0 and .windows_pushed + .windows_pulled > 0' # both wires at once
}

@test "hpcc verifies over udp with 5% of each injected fault" {
    use_launcher ompi4
    export FI_SOFTHFI_FAULTS=drop=0.05,dup=0.05,reorder=0.05,corrupt=0.05,seed=1
    hpcc_verifies counted --wire udp -- "$mpirun" -n 4
    counters '.retransmits > 0 and .duplicates > 0 and .out_of_order > 0 and .icrc_errors > 0'
}

@test "MPICH: the checked program passes on two hosts, while the link loses 2% of packets" {
    use_mpi mpich
    across 2 --stats stats.json -- "$mpirun" -host 10.9.0.1,10.9.0.2 -n 2 "$checked" \
        -corner >passed
    same "$(<passed)" "$("$checked" --list -corner | sed 's/^/ok /')"
    counters '.retransmits > 0 and .rma_writes > 0 and .atomics > 0'
}

@test "Open MPI 4: windows work across two hosts, the dynamic kind too" {
    use_mpi ompi4
    across 0 --stats stats.json -- "$mpirun" -host 10.9.0.1:2,10.9.0.2 -n 3 "$checked" window >passed
    same "$(<passed)" "$("$checked" --list window | sed 's/^/ok /')"
    counters '.rma_writes > 0 and .atomics > 0'
}

@test "64 ranks finish a checked all-to-all" {
    use_mpi ompi4
    counted -- env OMPI_MCA_btl=self "$mpirun" -n 64 "$checked" collective.alltoall >passed
    same "$(<passed)" "ok collective.alltoall"
    counters '.peers_connected >= 64 * 63 and .peers_failed == 0'
}
