#!/usr/bin/env bats
# The checked program on each MPI. The counters prove that SoftHFI carried the data.
# shellcheck disable=SC2030,SC2031 # it does not see that a helper runs inside its test

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# An Open MPI 4 that our PML was not built for takes this path.
use_generic_layer() {
    use_mpi ompi4
    mpirun_options=(--mca pml cm)
}

two_sided() {
    passes 4 send match datatype collective
    counters '.tiny_sent > 0 and .short_sent > 0 and .eager_sent > 0 and .rendezvous_sent > 0'
    counters '.messages_received > 4 * 20000 and .messages_unexpected > 0' # send.flood
    counters '.tid_bytes > 4 * 5000000'                                    # send.sizes_*
}

threaded() {
    passes 3 thread.tags thread.competing thread.claiming
    counters '.messages_received >= 3 * 3 * (40 + 100)'
}

one_sided() {
    passes 3 window thread.window
    counters '.rma_writes > 0 and .rma_reads > 0 and .atomics > 0 and .access_errors == 0'
}

# The launcher may come first, and start softhfi once for each rank.
ranks_agree() {
    run -0 --separate-stderr bounded "$mpirun" -n 3 softhfi run -- printenv FI_SOFTHFI_JOB_KEY
    local key=${lines[0]}
    [[ $key =~ ^[0-9a-f]{32}$ ]]
    same "${lines[*]}" "$key $key $key"
    run -0 --separate-stderr bounded "$mpirun" -n 2 softhfi run -- printenv FI_SOFTHFI_JOB_KEY
    [[ ${lines[0]} =~ ^[0-9a-f]{32}$ && ${lines[0]} != "$key" ]]

    FI_SOFTHFI_STATS=$PWD/lines bounded "$mpirun" -n 2 softhfi run -- "$checked" send.ready
    same "$(jq -s 'map(select(.counters.rendezvous_sent > 0)) | length' lines)" 2
}

# A bad parameter takes the provider away, and MPI must not find another way.
never_falls_back() {
    FI_SOFTHFI_WIRE=pigeon run ! bounded softhfi run -- "$mpirun" -n 2 "$checked" send.ready
    ((status != 124))
    has "$output" FI_SOFTHFI_WIRE=pigeon
    [[ $output != *"ok send.ready"* ]]
}

@test "Open MPI 4: sends, matching, datatypes and collectives" {
    use_mpi ompi4
    two_sided
}

@test "Open MPI 4's generic layer: sends, matching, datatypes and collectives" {
    use_generic_layer
    two_sided
}

@test "Open MPI 5: sends, matching, datatypes and collectives" {
    use_mpi ompi5
    two_sided
}

@test "Open MPI 5: MPIX_Comm_revoke fails, since it would revoke nothing" {
    use_launcher ompi5
    cc "$SOURCE_DIR/tests/mpi/revoke.c" -o revoke -I"$conda/include" -L"$conda/lib" \
        -Wl,-rpath,"$conda/lib" -lmpi
    run -0 --separate-stderr bounded softhfi run -- "$mpirun" -n 1 ./revoke
    has "$output" MPI_ERR_UNSUPPORTED_OPERATION
}

@test "a matched receive is unpacked for a plugin, and under a profiler" {
    use_launcher ompi4
    local source=$SOURCE_DIR/tests/mpi/callers.c
    mpicc.openmpi -shared -fPIC "$source" -o plugin.so
    cc -DLOADER "$source" -o loader -ldl
    run -0 --separate-stderr bounded softhfi run -- "$mpirun" --mca pml cm -n 1 ./loader ./plugin.so
    same "$output" "1 0 2"

    mpicc.openmpi -shared -fPIC -DPROFILER "$source" -o libprofiler.so
    mpicc.openmpi "$source" -o profiled -L. -Wl,-rpath,"$PWD" -lprofiler
    run -0 --separate-stderr bounded softhfi run -- "$mpirun" --mca pml cm -n 1 ./profiled
    same "${lines[*]}" "profiled 1 0 2"
}

@test "Open MPI 5: the checked program passes over udp" {
    use_mpi ompi5
    export FI_SOFTHFI_WIRE=udp
    passes 2 send match datatype collective window
    counters '.datagrams_sent > 0 and .doorbells == 0 and .rma_writes > 0'
}

@test "MPICH: sends, matching, datatypes and collectives" {
    use_mpi mpich
    two_sided
}

@test "Open MPI 4: MPI_THREAD_MULTIPLE" {
    use_mpi ompi4
    threaded
}

@test "Open MPI 4's generic layer: MPI_THREAD_MULTIPLE and windows" {
    use_generic_layer
    threaded
    one_sided
}

@test "Open MPI 5: MPI_THREAD_MULTIPLE" {
    use_mpi ompi5
    threaded
}

@test "MPICH: MPI_THREAD_MULTIPLE" {
    use_mpi mpich
    threaded
}

@test "Open MPI 4: one-sided windows over our RMA and atomics" {
    use_mpi ompi4
    one_sided
}

@test "Open MPI 4: a window's owner and another rank never both win a swap" {
    use_launcher ompi4
    mpicc.openmpi "$SOURCE_DIR/tests/mpi/swaps.c" -o swaps
    run -0 --separate-stderr bounded softhfi run -- "$mpirun" -n 2 ./swaps
    same "${lines[*]}" "0 0"
}

@test "Open MPI 5: one-sided windows over our RMA and atomics" {
    use_mpi ompi5
    one_sided
}

@test "MPICH: one-sided windows over our RMA and atomics" {
    use_mpi mpich
    one_sided
}

@test "Open MPI 4: ranks that each run softhfi agree on a key of their job's own" {
    use_mpi ompi4
    ranks_agree
}

@test "Open MPI 5: ranks that each run softhfi agree on a key of their job's own" {
    use_mpi ompi5
    ranks_agree
}

@test "MPICH: ranks that each run softhfi agree on a key of their job's own" {
    use_mpi mpich
    ranks_agree
}

@test "Open MPI 4: a job fails without the provider" {
    use_mpi ompi4
    never_falls_back
}

@test "Open MPI 5: a job fails without the provider" {
    use_mpi ompi5
    never_falls_back
}

@test "MPICH: a job fails without the provider" {
    use_mpi mpich
    never_falls_back
}

# The user may choose Open MPI's other point-to-point layer. That layer overruns a truncated
# receive over Open MPI's own shared memory too, so that case is left out.
carries_ob1() {
    local cases=(send.ready match datatype collective -match.truncate)
    counted -- "$mpirun" --mca pml ob1 -n 2 "$checked" "${cases[@]}" >passed
    same "$(<passed)" "$("$checked" --list "${cases[@]}" | sed 's/^/ok /')"
    counters '.messages_received > 100'
}

@test "Open MPI 4: --mca pml ob1 runs over SoftHFI too" {
    use_mpi ompi4
    carries_ob1
}

@test "Open MPI 5: --mca pml ob1 runs over SoftHFI too" {
    use_mpi ompi5
    carries_ob1
}

@test "--stats fails a job whose own options took it past SoftHFI" {
    use_mpi ompi4
    run -125 counted -- "$mpirun" --mca pml ob1 --mca btl self,vader -n 2 "$checked" send.ready
    has "$output" "ok send.ready"
    has "$output" "no rank used SoftHFI"
}

# Open MPI would sleep for a second before the program does.
sleeps_only_when_asked() {
    need strace
    "$@" "$SOURCE_DIR/tests/mpi/sleeper.c" -o sleeper -lmpi
    bounded softhfi run -- "$mpirun" -n 1 strace -o calls -e trace=/nanosleep ./sleeper
    same "$(grep -c 'tv_sec=1,' calls)" 1
}

@test "Open MPI 4: a job does not sleep as it ends" {
    use_launcher ompi4
    sleeps_only_when_asked mpicc.openmpi
}

@test "Open MPI 5: a job does not sleep as it ends" {
    use_launcher ompi5
    sleeps_only_when_asked cc -I"$conda/include" -L"$conda/lib" -Wl,-rpath,"$conda/lib"
}

@test "libfabric does not read the kernel's symbols for SoftHFI alone, and other readers still do" {
    need strace
    need fi_info
    opens() {
        bounded softhfi run -- strace -o calls -e trace=openat "$@" >/dev/null
        grep -c /proc/kallsyms calls || true
    }
    same "$(opens fi_info -p softhfi)" 0
    (($(opens env FI_PROVIDER=softhfi,tcp fi_info -p softhfi) > 0))
    same "$(opens sed -n 1q /proc/kallsyms)" 1
}

@test "MPICH's yields are thinned only while they are quick, and the program's never are" {
    local source=$SOURCE_DIR/tests/mpi/yields.c in_mpich own
    cc -shared -fPIC -DKERNEL "$source" -o libkernel.so
    cc -shared -fPIC -DMPICH "$source" -o libmpi.so.12
    cc "$source" -o yields -L. -Wl,-rpath,"$PWD" -l:libmpi.so.12 -lkernel
    read -r in_mpich own < <(YIELD_NS=0 bounded softhfi run -- ./yields)
    ((in_mpich > 0 && in_mpich < 2000 && own == 4000))
    same "$(YIELD_NS=5000 bounded softhfi run -- ./yields)" "4000 4000"
}

@test "--print-env serves a batch script" {
    use_mpi ompi4
    eval "$(softhfi run --print-env)"
    FI_SOFTHFI_STATS=1 run -0 bounded "$mpirun" -n 2 "$checked" send.ready
    has "$output" '"rendezvous_sent":1,'
}
