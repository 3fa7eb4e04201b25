#!/usr/bin/env bats
# The verbs wire, on Soft-RoCE in an emulated machine.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

in_guest() {
    need qemu-system-x86_64
    need busybox
    [[ $(uname -m) == x86_64 ]] || skip "the guest is x86-64, and runs this host's programs"
    [[ -d ${SOFTHFI_GUEST_KERNEL:-/dev/null}/boot ]] ||
        skip "there is no guest kernel; ./dev check gets one"
    run -0 timeout -k 10 1800 "$SOURCE_DIR/tests/prov/wire/verbs/guest" "$@"
}

# api_tests WIRE PROGRAM FILTER LEAST: at least LEAST tests pass, and none fails.
api_tests() {
    in_guest env FI_PROVIDER_PATH="$BUILD_DIR/prov/.libs" SOFTHFI_TEST_WIRE="$1" \
        "$SOURCE_DIR/tests/criterion-tap" "$BUILD_DIR/tests/prov/$2" --jobs 2 --filter "$3"
    (($(grep '^ok' <<<"$output" | grep -vc '# SKIP') >= $4))
}

@test "without an RDMA device, a job is told so" {
    [[ -z $(ls /sys/class/infiniband 2>/dev/null) ]] || skip "this host has an RDMA device"
    use_mpi ompi4
    run ! bounded softhfi run --wire verbs -- "$mpirun" -n 2 "$checked"
    has "$output" "this host has no RDMA device"
    FI_SOFTHFI_WIRE=verbs run -1 softhfi info
    has "$output" "FI_SOFTHFI_WIRE needs an RDMA port"
}

@test "the wire's own tests pass" {
    api_tests verbs wire/verbs/api '*' 8
}

# The guest has too little memory for the one, and is too slow for the other's bound on CPU time.
@test "the API tests pass over verbs" {
    api_tests verbs ofi/api '!(*4_gib*|*a_blocked_reader_sleeps)' 130
}

@test "deaths, departures, forks and injected faults are survived over verbs" {
    api_tests verbs ofi/faults/api '@(deaths|departures|forks|successors|injection)/*' 15
}

@test "every protocol recovers from losses over verbs" {
    api_tests lossy-verbs ofi/api '@(iovecs|rma)/*' 10
}

@test "cross-memory copy works under Yama's default, which this host's kernel may lack" {
    # shellcheck disable=SC2016 # the guest expands it
    in_guest sh -c 'echo 1 >/proc/sys/kernel/yama/ptrace_scope && "$@"' test \
        env FI_PROVIDER_PATH="$BUILD_DIR/prov/.libs" "$SOURCE_DIR/tests/criterion-tap" \
        "$BUILD_DIR/tests/prov/ofi/faults/api" --filter 'confinement/*under_yamas_default'
    grep -E '^ok .*under_yamas_default[^#]*$' <<<"$output"
}

# In the second run, softhfi0 stands in front of the provider, which uses the real device.
@test "Soft-RoCE obeys the rules that softhfi0 does, and can be its wire" {
    local rules=$BUILD_DIR/tests/prov/clients/rules/rules chosen=transfers/lists
    # shellcheck disable=SC2016 # the guest expands it
    in_guest sh -c '"$1" && softhfi run --verbs --wire verbs-only --stats stats.json -- "$@" &&
        jq -c "{totals}" stats.json' job "$rules" "$chosen"
    same "$(head -n -1 <<<"$output")" "$(
        echo device rxe0 && "$rules" --list | sed 's/^/ok /'
        echo device softhfi0 && "$rules" --list "$chosen" | sed 's/^/ok /'
    )"
    echo "${lines[-1]}" >stats.json
    counters '.verbs_sends > 20 and .rma_writes > 0 and .peers_failed == 0'
}

@test "the checked MPI program passes over verbs" {
    use_mpi ompi4
    local cases=(send match datatype collective window)
    # shellcheck disable=SC2016 # the guest expands it
    in_guest sh -c '"$@" && jq -c "{totals}" stats.json' job \
        softhfi run --wire verbs-only --stats stats.json -- "$mpirun" -n 2 "$checked" "${cases[@]}"
    same "$(grep '^ok' <<<"$output")" "$("$checked" --list "${cases[@]}" | sed 's/^/ok /')"
    echo "${lines[-1]}" >stats.json
    counters '.verbs_sends > 1000 and .tid_bytes > 0 and .rma_writes > 0 and .peers_failed == 0'
    counters '.verbs_sends > 0.9 * .datagrams_sent and .doorbells == 0'
}
