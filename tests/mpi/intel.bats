#!/usr/bin/env bats
# Intel MPI, which brings a libfabric of its own.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

use_intel_mpi() {
    use_launcher impi
    export I_MPI_ROOT=$conda I_MPI_HYDRA_BOOTSTRAP=fork I_MPI_HYDRA_IFACE=lo I_MPI_PIN=0
}

# Its runtime has no headers, but it has MPICH's ABI.
use_checked_program() {
    need_conda mpich
    local headers=$conda/include
    use_intel_mpi
    checked=$BATS_FILE_TMPDIR/checked
    [[ -e $checked ]] || build_checked "$headers"
}

@test "sends, matching, datatypes, collectives and threads" {
    use_checked_program
    passes 3 send match datatype collective thread.tags thread.competing thread.claiming
    counters '.tiny_sent > 0 and .short_sent > 0 and .eager_sent > 0 and .rendezvous_sent > 0'
}

@test "windows, with accumulates that are too large for one atomic operation" {
    use_checked_program
    passes 3 window thread.window
    counters '.rma_writes > 0 and .rma_reads > 0 and .access_errors == 0'
}

@test "its benchmarks run to their end on both wires, even if a site names another provider" {
    use_intel_mpi
    local wire suite
    for wire in shm udp; do
        for suite in IMB-MPI1 IMB-NBC; do
            I_MPI_OFI_PROVIDER=tcp run -0 counted --wire $wire -- \
                "$mpirun" -n 2 "$conda/bin/$suite" -iter 2 -msglog 10:17
            has "$output" "All processes entering MPI_Finalize"
            counters '.rendezvous_sent > 0 and .peers_failed == 0'
        done
    done
}

@test "a job fails without the provider" {
    use_intel_mpi
    FI_SOFTHFI_WIRE=pigeon run ! bounded softhfi run -- "$mpirun" -n 2 "$conda/bin/IMB-MPI1" PingPong
    ((status != 124))
    has "$output" FI_SOFTHFI_WIRE=pigeon
}
