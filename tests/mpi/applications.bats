#!/usr/bin/env bats
# Debian's own MPI programs, unmodified, on its Open MPI.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

@test "the demo prints latency, bandwidth and the HFI's counters" {
    need mpirun.openmpi
    run -0 bounded "$SOURCE_DIR/tests/mpi/demo" "$BUILD_DIR"
    grep -E '^ +4194304 +[0-9]+\.[0-9]+ +[1-9][0-9]*$' <<<"$output"
    has "$output" "The data arrived intact"
    grep -E 'pio_packets +[1-9]' <<<"$output"
    grep -E 'tid_windows +[1-9]' <<<"$output"
}

@test "hpcc passes its verifications on 4 ranks" {
    hpcc_verifies counted -- mpirun.openmpi -n 4
}

@test "NetPIPE's integrity check passes at every size up to 8 MiB" {
    need NPopenmpi
    run -0 counted -- mpirun.openmpi -n 2 NPopenmpi -i -n 5 -u 8388608
    same "$(grep -c 'Integrity check passed' <<<"$output")" "$(grep -c ' bytes ' <<<"$output")"
    has "$output" "6291457 bytes"
    counters '.tiny_sent > 0 and .short_sent > 0 and .eager_sent > 0 and .rendezvous_sent > 0'
}

@test "LAMMPS gives the same thermodynamics as over Open MPI's shared memory" {
    need lmp
    local melt=(-n 4 lmp -in "$SOURCE_DIR/tests/mpi/melt.lammps" -screen none -log)
    counted -- mpirun.openmpi "${melt[@]}" ours
    bounded mpirun.openmpi --mca pml ob1 --mca btl self,vader "${melt[@]}" theirs
    same "$(thermodynamics ours | wc -l)" 9
    same "$(thermodynamics ours)" "$(thermodynamics theirs)"
    counters '.messages_received > 5000'
}
