#!/usr/bin/env bats
# The example in which MPI ranks share one catalogue and one accelerator.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# The example's spiral, counted pair by pair.
brute_force() {
    awk 'BEGIN {
        points = 2000; pi = atan2(0, -1); split("0 10 30 90 180", degrees)
        for (bin = 1; bin <= 4; bin++) least[bin] = cos(degrees[bin + 1] * pi / 180)
        for (i = 0; i < points; i++) {
            z[i] = 1 - (2 * i + 1) / points; radius = sqrt(1 - z[i] ^ 2)
            x[i] = radius * cos(i * pi * (3 - sqrt(5))); y[i] = radius * sin(i * pi * (3 - sqrt(5)))
            for (j = 0; j < i; j++) {
                dot = x[i] * x[j] + y[i] * y[j] + z[i] * z[j]
                for (bin = 1; bin < 4 && dot <= least[bin]; ) bin++
                pairs[bin]++
            }
        }
        for (bin = 1; bin <= 4; bin++)
            printf "%d to %d degrees: %d pairs\n", degrees[bin], degrees[bin + 1], pairs[bin]
    }'
}

@test "two and three MPI ranks count one catalogue on one accelerator, as a brute force does" {
    need mpicc.openmpi
    use_launcher ompi4
    mpicc.openmpi -Wall -Wextra -Werror -I"$SOURCE_DIR/include" "$SOURCE_DIR/examples/cxl_shared.c" \
        -o shared -lfabric -lm
    local expected ranks
    expected=$(brute_force)
    for ranks in 2 3; do
        run bounded softhfi run -- "$mpirun" "${mpirun_options[@]}" -n $ranks ./shared
        [[ $output != *userfaultfd* ]] || skip "this system forbids userfaultfd"
        same "$status $output" "0 $expected"
    done
}
