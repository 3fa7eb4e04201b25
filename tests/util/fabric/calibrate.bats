#!/usr/bin/env bats
# softhfi calibrate, and how near predictions come to real Omni-Path. Nothing here depends on this
# machine's speed, since the predictions leave computing out.
# shellcheck disable=SC2154 # common and run set these

load common

latency_title=$'# OSU MPI Latency Test v5.6.2\n# Size          Latency (us)'
bandwidth_title=$'# OSU MPI Bandwidth Test v5.6.2\n# Size      Bandwidth (MB/s)'

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    printf '%s\n' "$latency_title" '0 1.50' '64 2.00' '131072 25.00' >latency
    printf '%s\n' "$bandwidth_title" '64 160.00' '131072 8192.00' >bandwidth
}

# Points are lines of "latency|bandwidth BYTES VALUE".

# points_in FILE COLUMN: from a log in OSU's form, or from the report of calibrate.
points_in() {
    awk -v column="$2" '/Latency/ { kind = "latency" } /Bandwidth/ { kind = "bandwidth" }
        $1 ~ /^[0-9]+$/ { print kind, $1, $column }' "$1"
}

# log_of POINTS
log_of() {
    echo "$latency_title"
    sed -n 's/^latency //p' "$1"
    echo "$bandwidth_title"
    sed -n 's/^bandwidth //p' "$1"
}

# predicted SIZES [OPTION...]: writes the file "predicted", of points.
predicted() {
    use_launcher ompi4
    # shellcheck disable=SC2086 # each size is a word
    bounded softhfi predict --compute none "${@:2}" -- \
        "$mpirun" -n 2 "$BUILD_DIR/tests/util/fabric/point_to_point" 10 $1 >predicted.log
    points_in predicted.log 2 >predicted
}

sizes_of() {
    cut -d' ' -f2 "$1" | sort -nu
}

# within MEDIAN WORST POINTS TRUTH: each point of the truth is there, with errors of so many percent.
within() {
    awk 'NR == FNR { value[$1, $2] = $3; next }
        { error = 100 * (value[$1, $2] / $3 - 1); print (error < 0 ? -error : error), $0 }' \
        "$3" "$4" | sort -g | awk -v median="$1" -v worst="$2" '{ print; error[NR] = $1 }
        END {
            middle = (error[int((NR + 1) / 2)] + error[int(NR / 2) + 1]) / 2
            printf "median %.1f%%, worst %.1f%%\n", middle, error[NR]
            exit !(NR > 0 && middle <= median && error[NR] <= worst)
        }'
}

# recovers SIZES PROFILE [OPTION...]: fits the tables that a profile predicts. The fit must be near
# them, and must be what a prediction with the new profile really gives.
recovers() {
    predicted "$1" --host "$2" "${@:3}"
    mv predicted truth
    softhfi calibrate predicted.log -o fitted.toml "${@:3}" 2>report
    points_in report 3 >reported
    within 1 5 reported truth
    predicted "$1" --host fitted.toml "${@:3}"
    within 1 3 reported predicted
}

# reads_as_plain FILE...: they give the same profile as "latency" and "bandwidth".
reads_as_plain() {
    same "$(softhfi calibrate "$@")" "$(softhfi calibrate latency bandwidth)"
}

# refuses MESSAGE LINE...: of a file named "bad" with those lines.
refuses() {
    printf '%s\n' "${@:2}" >bad
    echo kept >profile.toml
    run -1 softhfi calibrate latency bad -o profile.toml
    has "$output" "$1"
    same "$(<profile.toml)" kept
}

# measured SOURCE: writes the file "measured", of that system's points.
measured() {
    local data=${SOFTHFI_DATA:-$SOURCE_DIR/../shared/data}/opa100
    [[ -d $data ]] || skip "$data is absent"
    awk -F, -v source="$1" '$1 == source { print ($7 == "us" ? "latency" : "bandwidth"), $5, $6 }' \
        "$data/points.csv" >measured
}

# predicts_the_rest SOURCE WORST [OPTION...]: fitted on every other size, and then on the others.
predicts_the_rest() {
    local half
    measured "$1"
    sizes_of measured | awk 'NR == FNR { half[$1] = NR % 2; next } { print >("half" half[$2]) }' \
        - measured
    for half in 0 1; do
        log_of "half$half" >half.log
        softhfi calibrate half.log -o fitted.toml "${@:3}" 2>report
        predicted "$(sizes_of "half$((1 - half))")" --host fitted.toml
        within 5 "$2" predicted "half$((1 - half))"
    done
}

# The default profile has seen all of lanl. This one has seen nothing.
write_blank_profile() {
    printf '%s\n' 'version = 1' \
        'software = { send = "500ns", receive = "500ns", control = "500ns", copy_rate = 20 }' \
        'pio = { packet = "500ns", rate = 20 }' \
        'sdma = { call = "500ns", start = "500ns", tid_call = "500ns", pin_rate = 20 }' \
        'pcie = { latency = "500ns", payload_latency = "500ns" }' >blank.toml
}

@test "the default profile has the latency and the bandwidth of OPA100" {
    predicted '8 2097152'
    awk '$1 == "latency" { us[$2] = $3 } END {
        rate = 2097152 / us[2097152] / 1000
        print us[8], rate
        exit !(us[8] >= 0.9 && us[8] <= 1.7 && rate >= 10 && rate <= 12.2) }' predicted
}

@test "fitted on every other size of lanl, it predicts the rest" {
    write_blank_profile
    predicts_the_rest lanl 15 --host blank.toml
}

@test "fitted on every other size of dane, it predicts the rest" {
    write_blank_profile
    predicts_the_rest dane 25 --host blank.toml
}

# The aim is 25% here too, which one row misses: softhfi_predict(7) says which.
@test "from the default profile, it predicts the rest of dane within 30%" {
    predicts_the_rest dane 30
}

@test "the reported fit is what a prediction gives, on each side of each change of protocol" {
    printf '%s\n' 'version = 1' 'software = { send = "400ns", copy_rate = 7 }' \
        'sdma = { tid_call = "3us" }' 'pcie = { latency = "1.2us" }' >host.toml
    recovers '1 8 9 1000 8192 8193 16000 16001 40000 64000 64001 300000 600000 2097152' host.toml
}

@test "it fits a host that is ten times as slow" {
    printf '%s\n' 'version = 1' 'pio = { packet = "1us", rate = 2 }' 'pcie.latency = "6us"' \
        'software = { send = "3us", receive = "2us", control = "2us", copy_rate = 3 }' \
        'sdma = { call = "5us", pin_rate = 2.5, tid_call = "10us" }' >host.toml
    recovers '1 64 2048 8192 12000 16384 32768 65536 262144 1048576' host.toml
}

@test "it leaves to --fabric what the fabric adds" {
    on_switch 'link = { delay = "500ns", mtu = 2048 }'
    echo 'version = 1' >host.toml
    recovers '1 64 2048 8192 16384 32768 65536 262144' host.toml --fabric own.toml
    # On the default fabric, the fitted hosts are the default ones again.
    predicted 8 --host fitted.toml
    mv predicted refitted
    predicted 8
    within 2 2 refitted predicted
}

@test "it reports each row's error, and the median and the worst" {
    printf '%s\n' "$latency_title" '1 1.00' '2 2.00' '4 4.00' >latency
    run -0 softhfi calibrate latency -o profile.toml
    # The three sizes are one packet, whose best time is their geometric mean.
    [[ $output =~ ' 1 '\ +1.00\ +2.0.\ +[+](99|100)\..% ]]
    [[ $output =~ ' 4 '\ +4.00\ +2.0.\ +-(49|50)\..% ]]
    [[ $output =~ 'Error over 3 rows: median '(49|50)'.'[0-9]'%, worst '(99|100)'.'[0-9]% ]]
    has "$output" 'do not trust it'
    has "$output" 'there is no table of bandwidth'
    has "$output" 'the costs of a rendezvous are a guess'
}

@test "it keeps the settings of --host that tables cannot give" {
    printf '%s\n' 'version = 1' 'cpu.speed = 2.5' 'local.rate = 9' 'sdma.above = 34000' >host.toml
    softhfi calibrate --host host.toml latency bandwidth >profile.toml
    same "$(grep -cxE 'speed = 2.5|rate = 9|above = 34000' profile.toml)" 3
}

@test "it warns of tables that are faster than the fabric" {
    echo '4194304 20000.00' >>bandwidth
    run -0 softhfi calibrate latency bandwidth
    has "$output" 'the fabric alone is slower than 1 of the rows'
}

@test "it reads newer versions of OSU, and osu_mbw_mr, among other output" {
    cat >log <<'END'
Loading openmpi/4.1.6
# OSU MPI Latency Test v7.5
# Datatype: MPI_CHAR.
# Size       Avg Latency(us)  P50 Tail Lat(us)  P90 Tail Lat(us)        Validation
0                       1.50              1.40              1.90              Pass
64                      2.00              1.90              2.90              Pass
131072                 25.00             24.00             29.00              Pass
2024-05-01 12:00:00 next step

# OSU MPI Bi-Directional Bandwidth Test v7.5
# Size      Bandwidth (MB/s)
64                    999.00
# OSU MPI Allreduce Latency Test v7.5
# Size       Avg Latency(us)
64                      9.00
# OSU MPI Multiple Bandwidth / Message Rate Test v3.6
# [ pairs: 1 ] [ window size: 64 ]
# Size                  MB/s        Messages/s
64                    160.00        2500000.00
131072               8192.00          62500.00
END
    reads_as_plain log
}

@test "it reads PingPong and Uniband from a whole log of IMB" {
    cat >log <<'END'
#    Intel(R) MPI Benchmarks 2018, MPI-1 part
# List of Benchmarks to run:
# PingPong
# PingPing

#---------------------------------------------------
# Benchmarking PingPong
# #processes = 2
# ( 2 additional processes waiting in MPI_Barrier)
#---------------------------------------------------
       #bytes #repetitions      t[usec]   Mbytes/sec
            0         1000         1.50         0.00
           64         1000         2.00        32.00
       131072          320        25.00      5242.88
       262144 time-out.; Time limit (secs_per_sample * msg_sizes_list_len) is over

# Benchmarking PingPing
# #processes = 2
       #bytes #repetitions      t[usec]   Mbytes/sec
           64         1000         9.00         7.11

# Benchmarking Uniband
# #processes = 2
       #bytes #repetitions   Mbytes/sec      Msg/sec
            0         1000         0.00      3000000
           64         1000       152.59      2500000
       131072          320      7812.50        62500

# Benchmarking Barrier
# #processes = 2
 #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
         1000         1.90         1.90         1.90
END
    reads_as_plain log
}

@test "it reads logs from Windows, and with a launcher's labels" {
    local edit
    for edit in 's/$/\r/; 1s/^/\xef\xbb\xbf/' 's/^/ 0: /' 's/^/[1,0]<stdout>:/' 's/^/[0] /' 's/  */\t/g'; do
        cat latency bandwidth | sed "$edit" >log
        reads_as_plain log
    done
}

@test "a size that was measured several times counts once, by its median" {
    printf '%s\n' "$latency_title" '64 1.90' "$latency_title" '64 70.00' >again
    reads_as_plain again latency bandwidth
}

@test "the window of osu_mbw_mr counts" {
    printf '%s\n' '# OSU MPI Multiple Bandwidth / Message Rate Test v5.3' \
        '# [ pairs: 1 ] [ window size: 1 ]' '# Size MB/s Messages/s' '4 1.33 333333.33' >log
    run -0 softhfi calibrate latency log
    has "$output" 'Bandwidth with a window of 1,'
    has "$output" 'worst 0.' # such a window is one round trip
}

@test "bad tables are refused by file and line, and the old profile stays" {
    local pairs='# OSU MPI Multiple Bandwidth / Message Rate Test v5.3'
    refuses 'bad: expected the output of osu_latency' ''
    refuses 'bad: expected the output of osu_latency' "$latency_title"
    refuses 'bad:1: this table has no title' '# Size Latency (us)' '8 1.5'
    refuses "bad:2: this table's title is not" '# OSU MPI_Put Latency Test' '# Size Latency (us)' '8 1.5'
    refuses 'bad:2: these are not the columns that osu_latency prints' \
        '# OSU MPI Latency Test v5.3' '# Size Latency (ms)' '8 1.5'
    refuses 'bad:3: this osu_mbw_mr table is of 8 ranks' \
        "$pairs" '# [ pairs: 4 ] [ window size: 64 ]' '# Size MB/s Messages/s' '1 1.00 1000000'
    refuses 'bad:3: expected a window of 1 to 1024' \
        "$pairs" '# [ pairs: 1 ] [ window size: 0 ]' '# Size MB/s Messages/s'
    refuses 'bad:4: expected 2 columns' "$latency_title" '8 1.5' '16'
    refuses 'bad:3: expected a size in bytes' "$latency_title" '1,024 1.5'
    refuses 'bad:3: expected a size in bytes' "$latency_title" '9999999999 1.5'
    refuses "bad:3: the benchmark's validation failed" "$latency_title" '8 1.5 Fail'
    refuses 'bad:3: expected a result' "$latency_title" '8 inf'
    for value in 1,5 0.00 -1.5 nan; do
        refuses "bad:3: expected a number above 0, such as 1.25, but found \"$value\"" \
            "$latency_title" "8 $value"
    done
    refuses 'at most 1000 different rows' "$latency_title" "$(seq -f '%g 1.5' 1001)"
}

@test "a line amid the rows that is no row is left out, with a warning" {
    sed -i '4i [node1:4711] a warning' latency
    run -0 softhfi calibrate latency bandwidth
    has "$output" 'latency:4: this is no row'
    has "$output" 'Error over 5 rows'
}

@test "it needs a table, and does not write over one" {
    run -2 softhfi calibrate
    run -1 softhfi calibrate absent
    has "$output" absent
    run -2 softhfi calibrate latency -o ./latency
    has "$output" 'would be written over'
    has "$(<latency)" '64 2.00'
}
