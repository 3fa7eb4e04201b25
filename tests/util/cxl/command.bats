#!/usr/bin/env bats
# softhfi cxl and softhfi accel, the device library as it is installed, and the example.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# figure NAME LEAST MOST: the last command printed that figure, within those bounds.
figure() {
    awk -v name="$1" -v least="$2" -v most="$3" \
        '$1 == name && NF == 2 && $2 >= least && $2 <= most { found = 1 } END { exit !found }' \
        <<<"$output" && return
    printf 'expected %s from %s to %s in:\n%s\n' "$@" "$output"
    return 1
}

@test "cxl check passes, and finds the two breaches when a rule is dropped" {
    run -0 bounded softhfi cxl check --verbose
    has "$output" "ok   search, 2 devices, all 15 requests"
    has "$output" "ok   search, 3 devices"
    has "$output" "a snoop pushes GO: finds M and S"
    has "$output" "GO waits for a snoop: finds M and M"
    has "$output" "ok   litmus, processes with acquires, without snoops"
    has "$output" "ok   litmus, two hosts and two devices with acquires: only allowed outcomes"
    has "$output" "ok   litmus, two hosts and two devices with acquires, without snoops"
}

@test "cxl model agrees with the link's arithmetic and follows its parameters" {
    run -0 softhfi cxl model
    figure modelled_slot_rate_GB_s 59.3 59.32
    figure modelled_read_GB_s 55.8 55.83 # 16 slots in 17
    figure modelled_link_added_ns 57 63
    figure modelled_read_miss_dirty_elsewhere_ns 224 236 # the link twice, and memory
    run -0 softhfi cxl model --lanes 4 --rate 16 --memory-ns 300
    figure modelled_read_GB_s 6.97 6.98
    figure modelled_read_miss_ns 357 400
    run -0 softhfi cxl model --credits 16 # 16 lines for each round trip
    figure modelled_read_GB_s 1 18
    run -0 softhfi cxl model --requests 8 # 8 lines for each miss
    figure modelled_read_GB_s 2.95 3.05
}

@test "cxl model repeats itself for a seed, also with errors" {
    model() { softhfi cxl model --error-rate 0.01 --seed "$1"; }
    same "$(model 1)" "$(model 1)"
    [[ $(model 1) != "$(model 2)" ]]
    run -0 model 1
    figure replays 1 1e9
}

@test "cxl model's trace is JSON, and softhfi_cxl_time(7) gives its figures" {
    run -0 softhfi cxl model --trace trace.json --json
    same "$(head -n 3 trace.json | jq -r .message | xargs)" "RdShared GO-S h2d_data"
    tail -n 2000 trace.json | jq -en '[inputs.version] | length > 0 and all' >/dev/null
    cut -d , -f 2 trace.json | cut -d : -f 2 | sort -nc
    for name in slot_rate read write; do
        grep -F "| $(awk -v name="modelled_${name}_GB_s" '$1 == name { printf "%.1f", $2 }' \
            <<<"$output") |" "$SOURCE_DIR/man/softhfi_cxl_time.7.md"
    done
}

@test "softhfi_cxl_time(7) shows what the model and the study print, and the study's plot" {
    bounded "$SOURCE_DIR/tests/install/follow" "$SOURCE_DIR/man/softhfi_cxl_time.7.md"
    cmp study.svg "$SOURCE_DIR/man/softhfi_cxl_time.svg"
}

@test "cxl bench prints names and values" {
    run -0 bounded softhfi cxl bench --quick
    for name in memcpy_GB_s device_stream_read_GB_s device_miss_us device_overlapped_miss_us empty_job_us; do
        figure "$name" 1e-9 1e9
    done
}

@test "a wrong command line gets its reason and status 2" {
    while IFS='|' read -r words reason; do
        # shellcheck disable=SC2086 # several words
        run -2 softhfi $words
        has "$output" "$reason"
    done <<'END'
cxl|choose check, bench, model or study
cxl check --fast|not expected: --fast
cxl check --quick --thorough|excludes
cxl check --seed -1|--seed takes a whole number from 0 to 18446744073709551615, not '-1'
cxl check --seed 18446744073709551616|--seed takes a whole number
cxl check --seed 1.5|--seed takes a whole number
cxl model --lanes 3|1, 2, 4, 8 or 16 lanes
cxl model --port-ns nan|--port-ns takes a number from 0 to 500, not 'nan'
cxl study --requests 0|1 to 1024 requests
cxl study --dma-ns -1|--dma-ns takes a number from 0 to 100000
cxl model --json|--json requires --trace
cxl bench now|not expected: now
accel --threads 0|--threads takes a whole number from 1
END
}

@test "accel lists the accelerators, and is no device without a host" {
    run -0 --separate-stderr softhfi accel
    has "${lines[0]}" $'cpu\tpairs,pairs3d,copy,empty\t'
    run -1 softhfi accel --engine cpu
    has "$output" "no host has started it"
}

@test "the device library exports exactly what its header declares, and needs no libfabric" {
    local library=$BUILD_DIR/prov/cxl/.libs/libsofthfi-device.so
    same "$(nm -D --defined-only --format=just-symbols "$library" | sort)" \
        "$(grep -oP '^\w.*[ *]\Ksofthfi_device_\w+(?=\()' "$SOURCE_DIR/include/softhfi/device.h" | sort)"
    run -0 ldd "$library" "$BUILD_DIR/util/accel/softhfi-accel"
    [[ $output != *libfabric* ]]
}

@test "the manual's prototypes are those of the headers" {
    prototypes() {
        grep -Pzo '(?m)^ *\K\w[\w *]*(\(\*\w+\)|softhfi_device_\w+)\([^;]*;' "$SOURCE_DIR/$1" |
            tr -s ' \n' ' ' | tr '\0' '\n'
    }
    same "$(prototypes man/softhfi_device.3.md)" "$(prototypes include/softhfi/device.h)"
    same "$(prototypes man/fi_softhfi_cxl.3.md)" "$(prototypes include/rdma/fi_ext_softhfi.h)"
    has "$(prototypes man/fi_softhfi_cxl.3.md)" 'int (*cancel)(struct softhfi_accel *accel, void *context);'
}

@test "the example builds against an installation, and adds up" {
    MAKEFLAGS='' make -s -C "$BUILD_DIR" install DESTDIR="$PWD/staged"
    place() { dirname "$(find "$PWD/staged" -name "$1")"; }
    local flags=(-Wall -Wextra -Werror -I"$(place device.h)/.." -L"$(place libsofthfi-device.so)")
    cc "$(place cxl_host.c)/cxl_host.c" -o host "${flags[@]}" -lfabric
    cc "$(place cxl_host.c)/cxl_device.c" -o device "${flags[@]}" -lsofthfi-device
    FI_PROVIDER_PATH=$(place libsofthfi-fi.so) LD_LIBRARY_PATH=$(place libsofthfi-device.so) \
        run bounded ./host ./device
    [[ $output != *userfaultfd* ]] || skip "this system forbids userfaultfd"
    same "$status $output" $'0 total 49995000\ntotal 50000000'
}
