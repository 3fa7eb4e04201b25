# Engines, ranks, deaths and checkpoints: none may change a count.
# shellcheck disable=SC2154 # use_launcher sets $mpirun

setup_file() {
    load common
    cd "$BATS_FILE_TMPDIR" || return
    sky 1 3000 3 >d.csv
    sky 2 6000 >r.csv
    tpacf "${job[@]}" --engine reference --checkpoint job >expected.csv
    # The reference engine spends nearly all its time on this one in the middle of some piece.
    sky 3 20000 >slow.csv
    tpacf "${slow[@]}" --checkpoint slow | column dd dr rr >slow.counts
}

load common
load holding
skies=$BATS_FILE_TMPDIR
job=(--data "$skies/d.csv" --randoms "$skies/r.csv" --min 0.5 --max 500 --weight w --jackknife 20)
slow=(--data "$skies/slow.csv" --randoms "$skies/d.csv" --min 1 --max 100)

teardown() {
    abandon
}

as_expected() {
    same "$(column dd dr rr <"$1")" "$(column dd dr rr <"$skies/expected.csv")"
    agree 1e-7 <(column w w_err <"$1") <(column w w_err <"$skies/expected.csv")
}

# slices_by TEXT FILE: from what --verbose wrote.
slices_by() {
    awk -v text="$1" 'index($0, text) { sum += $2 } END { print sum + 0 }' "$2"
}

need_mpi() {
    use_launcher ompi4
    ldd "$BUILD_DIR/util/tpacf/tpacf" | grep -q libmpi || skip "tpacf was built without MPI"
}

# on_two_ranks [WRAPPER...]: each rank is started through the wrapper.
on_two_ranks() {
    need_mpi
    launcher=(softhfi run -- "$mpirun" -n 2 "$@")
}

# deaths_are TEXT...: all that the run said of deaths, sorted.
deaths_are() {
    same "$(grep died errors | sort)" \
        "$(printf 'tpacf: accelerator %s; its work will be done again\n' "$@")"
}

# peak_memory CATALOGUE: the peaks of tpacf and its accelerator in KiB, added up. The table is too
# long for a pipe, so both are still there, with all their work done, once its first line comes.
peak_memory() {
    local table running
    exec {table}< <(exec tpacf --data "$1" --threads 2 --linear --bins 10000 --max 0.001)
    running=$!
    read -ru "$table"
    awk '$1 == "VmHWM:" { sum += $2 } END { print sum }' \
        "/proc/$running/status" "/proc/$(pgrep -o -P "$running")/status"
    cat <&"$table" >/dev/null
    exec {table}<&-
}

# flags_weightless_bins ENGINE: only the first two degrees of RA have weight, and so no pair past
# 4.5 degrees has any. They are also the whole of region 0.
flags_weightless_bins() {
    local set rule
    for set in d r; do
        awk -F , -v OFS=, 'NR > 1 { $4 = $1 >= 12; if ($4) $3 = 0 } 1' "$skies/$set.csv" >$set.csv
    done
    local masked=(--data d.csv --randoms r.csv --weight w --linear --bins 7 --max 7 --unit deg)
    tpacf "${masked[@]}" --engine "$1" >table.csv
    grep -x '# flagged: .* in bins 6-7' table.csv
    same "$(column dd_weighted dr_weighted rr_weighted w <table.csv | tail -n 2 | xargs)" \
        "0 0 0 nan 0 0 0 nan"
    for rule in simple match; do
        tpacf "${masked[@]}" --engine "$1" --regions patch --cross-pairs $rule >table.csv
        same "$(column w_without_1 <table.csv | sort -u)" nan
        grep -x '# flagged_errors: .* in bins 1-5' table.csv
    done
}

# resumes_stored ENGINE: tpacf 0.1.0 left that checkpoint with DD whole and 1399 slices of DR. Sets
# $reused to the number of slices that came from it.
resumes_stored() {
    lattice 1200 77 >d.csv
    lattice 6000 1 >r.csv
    cp -r --no-preserve=mode "$SOURCE_DIR/tests/util/tpacf/checkpoint-1" state
    local stored=(--data d.csv --randoms r.csv --linear --bins 2 --max 21 --unit deg --weight w
        --regions patch)
    tpacf "${stored[@]}" --engine "$1" --checkpoint state --verbose >table.csv 2>errors
    tpacf "${stored[@]}" | diff - table.csv
    reused=$(slices_by 'from the checkpoint' errors)
}

@test "bins whose random pairs have no weight are flagged" {
    flags_weightless_bins cpu
    flags_weightless_bins reference
}

@test "bins whose random pairs have no weight are flagged with OpenCL" {
    need_opencl
    flags_weightless_bins opencl
}

@test "counts are the same on any threads, and on several accelerators" {
    tpacf "${job[@]}" --threads 1 >one.csv
    as_expected one.csv
    tpacf "${job[@]}" --engine cpu/1,cpu/3 --verbose >two.csv 2>errors
    as_expected two.csv
    (($(slices_by 'accelerator 1' errors) > 0 && $(slices_by 'accelerator 2' errors) > 0))
}

@test "OpenCL gives the same counts, alone and beside the CPU" {
    need_opencl
    tpacf "${job[@]}" --engine opencl >alone.csv
    as_expected alone.csv
    tpacf "${job[@]}" --engine opencl,cpu >both.csv
    as_expected both.csv
}

@test "the link's counters show that the points crossed it, once" {
    tpacf --data "$skies/d.csv" --randoms "$skies/r.csv" --verbose >/dev/null 2>errors
    local bytes
    bytes=$(slices_by 'bytes crossed' errors)
    ((bytes >= 24 * 9000 && bytes < 24 * 11000))
}

@test "the jobs' modelled time grows by what more points take at the link's rate" {
    local points modelled_us=()
    for points in 100000 200000; do
        seq $points | awk '{ print 100 + $1 % 500 / 10, $1 / 5000 }' >sky.txt
        tpacf --data sky.txt --unit arcsec --min 1 --max 2 --verbose >/dev/null 2>errors
        modelled_us+=("$(slices_by 'us is the modelled time' errors)")
    done
    # The link's raw 64 GB/s would carry 2.4 MB more in 37.5 us, and flits add their headers.
    awk "BEGIN { print more = ${modelled_us[1]} - ${modelled_us[0]}; exit more < 38 || more > 55 }"
}

# That the slices of a stripe hold equal work is tested with the kernel, where load cannot upset it.
@test "three ranks over SoftHFI all work, even on a thin stripe, and give the same counts" {
    need_mpi
    counted -- "$mpirun" -n 3 tpacf "${job[@]}" >table.csv
    as_expected table.csv
    grep -q totals stats.json # of an empty file, jq 1.6 finds any expression true
    counters '.rendezvous_sent > 0'

    awk -F , 'NR > 1 { print ($1 - 10) * 60, ($2 - 22) / 100 }' "$skies/slow.csv" >stripe.txt
    counted -- "$mpirun" -n 3 tpacf --data stripe.txt --verbose >table.csv 2>errors
    same "$(column dd <table.csv)" "$(tpacf --data stripe.txt | column dd)"
    same "$(grep -c '[1-9][0-9]* slices were counted by .* of rank' errors)" 3
}

@test "a run takes less than 150 bytes a point" {
    local rows=1500000
    sky 4 "$rows" >many.csv
    peak_memory "$skies/d.csv" >few.kib
    peak_memory many.csv >many.kib
    local bytes=$((($(<many.kib) - $(<few.kib)) * 1024 / rows))
    echo "$bytes bytes a point"
    ((bytes > 48 && bytes < 150))
}

@test "ranks save regions and use them again" {
    need_mpi
    counted -- "$mpirun" -n 2 tpacf --data "$skies/d.csv" --randoms "$skies/r.csv" --jackknife 20 \
        --regions-only --save-regions regions.json --save-data-regions objects.csv
    same "$(column row <objects.csv | wc -l)" 3000
    counted -- "$mpirun" -n 2 tpacf "${job[@]:0:10}" --load-regions regions.json >table.csv
    as_expected table.csv
}

@test "there may be more ranks than points" {
    need_mpi
    printf '0 0\n1 0\n' >two.txt
    same "$(counted -- "$mpirun" -n 3 tpacf --data two.txt --bins 1 | column dd)" 1
}

@test "the demonstration finds the mock's w on two ranks" {
    need_mpi
    run -0 "$SOURCE_DIR/tests/util/tpacf/demo" "$BUILD_DIR" </dev/null
    same "$(grep -c '[0-9] to ' <<<"$output")" 12
    has "$output" "Every bin is within four errors of the formula."
}

@test "a bad file ends every rank, with one message" {
    need_mpi
    run -1 counted -- "$mpirun" -n 2 tpacf --data absent.csv
    same "$(grep -c 'absent.csv: No such file' <<<"$output")" 1
}

# The first has done some work. Should it be idle when it dies, the next count finds it dead.
@test "dead accelerators' work is done again" {
    hold "$skies/slow" "${slow[@]}" --engine reference/1,reference/2
    stop "$(accelerator_of 0 2)"
    release_until_saved
    kill -KILL "$(accelerator_of 0 1)" "$stopped"
    finish
    deaths_are {1,2}" (reference) died"
    column dd dr rr <table.csv | diff - "$skies/slow.counts"
}

@test "a run outlives its only accelerator" {
    hold "$skies/job" "${job[@]}"
    kill -KILL "$(accelerator_of 0)"
    release
    finish
    deaths_are "1 (cpu) died"
    as_expected table.csv
}

@test "on two ranks, a dead accelerator's work is done again" {
    on_two_ranks
    hold "$skies/job" "${job[@]}" --engine cpu/1,cpu/2
    stop "$(accelerator_of 1 2)"
    release_until_saved
    kill -KILL "$stopped"
    finish
    deaths_are "2 (cpu) of rank 1 died"
    as_expected table.csv
}

@test "either of two ranks replaces its only accelerator" {
    on_two_ranks
    for rank in 0 1; do
        hold "$skies/job" "${job[@]}"
        stop "$(accelerator_of $rank)"
        release_until_saved
        kill -KILL "$stopped"
        finish
        deaths_are "1 (cpu) of rank $rank died"
        as_expected table.csv
        (($(slices_by "counted by accelerator 1 (cpu) of rank $rank" errors) > 0))
    done
}

@test "a rank that cannot replace its only accelerator leaves the work to the other" {
    on_two_ranks env FI_PROVIDER_PATH="$PWD"
    # The provider starts the program that lies beside it.
    cp "$BUILD_DIR/prov/.libs/libsofthfi-fi.so" .
    for rank in 0 1; do
        ln -sf "$BUILD_DIR/util/accel/softhfi-accel" softhfi-accel
        hold "$skies/job" "${job[@]}"
        ln -sf /bin/false softhfi-accel
        stop "$(accelerator_of $rank)"
        release_until_saved
        kill -KILL "$stopped"
        finish
        deaths_are "1 (cpu) of rank $rank died for good"
        as_expected table.csv
        same "$(slices_by "counted by accelerator 1 (cpu) of rank $((1 - rank))" errors)" 12288
    done
}

@test "a killed run resumes from its checkpoint" {
    hold "$skies/job" "${job[@]}" --engine reference/1,reference/2
    stop "$(accelerator_of 0 2)"
    release_until_saved
    refuses 1 "in use by another run" "${job[@]}" --checkpoint state
    kill -KILL "$(<rank-0.pid)" "$stopped"
    finish || true
    [[ ! -e table.csv ]]

    tpacf "${job[@]}" --engine reference --checkpoint state --verbose -o table.csv 2>errors
    as_expected table.csv
    local saved
    saved=$(slices_by 'from the checkpoint' errors)
    ((saved > 0 && saved < 4096))
    same "$(slices_by slices errors)" 12288
}

@test "a checkpoint in the released format is resumed" {
    resumes_stored cpu/1,cpu/2
    same "$reused" $((4096 + 1399))
}

@test "a checkpoint in the released format is resumed with OpenCL" {
    need_opencl
    resumes_stored opencl
    same "$reused" $((4096 + 1399))
}

# tpacf 0.1.0 made that checkpoint, with regions that the randoms of weight 0 helped to shape.
@test "a released checkpoint keeps its jackknife regions" {
    lattice 1200 77 | awk -F , -v OFS=, 'NR > 1 && $1 < 30 { $3 = 0 } 1' >d.csv
    lattice 6000 1 | awk -F , -v OFS=, 'NR > 1 && $1 < 30 { $3 = 0 } 1' >r.csv
    cp -r --no-preserve=mode "$SOURCE_DIR/tests/util/tpacf/checkpoint-1-masked" state
    tpacf --data d.csv --randoms r.csv --min 1.5 --max 9.5 --bins 1 --unit deg --weight w \
        --jackknife 4 --checkpoint state --verbose >table.csv 2>errors
    same "$(slices_by 'from the checkpoint' errors)" 12288
    agree 1e-9 <(column w w_err <table.csv) <(echo -0.08910860047812474 0.0009810131367119625)
}

# tpacf 0.1.0 made that checkpoint and the table in it. It paired the points that two files share
# with themselves, so its first bin, which starts at 0, has too many.
@test "a released checkpoint of a cross-correlation with cuts and several random sets is whole" {
    lattice 1200 77 >d.csv
    lattice 6000 1 >r.csv
    lattice 3000 1001 >r2.csv
    cp -r --no-preserve=mode "$SOURCE_DIR/tests/util/tpacf/checkpoint-1-cross" state
    local stored=(--data d.csv --data-where 'w < 1.5' --data2 d.csv --data2-where 'w > 1'
        --randoms r.csv r2.csv --randoms2 r2.csv --weight w --linear --bins 2 --max 21 --unit deg
        --jackknife 5 --mean-angle)
    tpacf "${stored[@]}" --checkpoint state --verbose >table.csv 2>errors
    same "$(slices_by 'from the checkpoint' errors)" $((6 * 4096))
    agree 1e-9 <(tpacf "${stored[@]}" | grep '^[0-9]') <(grep '^[0-9]' table.csv)
    same "$(column dd dr rd rr <table.csv | tail -n 1)" "$(column dd dr rd rr <state/w.csv | tail -n 1)"
}

@test "unfinished counts that were sliced otherwise are counted again, with a warning" {
    resumes_stored reference
    same "$reused" 4096
    same "$(grep -c 'slices its work otherwise' errors)" 1
}

@test "a checkpoint lends its RR to new data, and refuses other input" {
    tpacf "${job[@]:2}" --data "$skies/slow.csv" --checkpoint state >/dev/null
    tpacf "${job[@]}" --checkpoint state --verbose >table.csv 2>errors
    as_expected table.csv
    same "$(slices_by 'from the checkpoint' errors)" 4096
    grep 'only RR is reused' errors

    refuses 1 "other bins or regions" "${job[@]}" --bins 7 --checkpoint state
    refuses 1 "other input" "${job[@]}" --randoms-weight none --checkpoint state
    tpacf --data "$skies/d.csv" --checkpoint bare >/dev/null
    refuses 1 "other input" --data "$skies/r.csv" --checkpoint bare
    sed -i '1s/1$/2/' bare/manifest
    refuses 1 "this version of tpacf" --data "$skies/d.csv" --checkpoint bare
}

@test "damaged counts in a checkpoint are counted again" {
    tpacf "${job[@]}" --checkpoint state >/dev/null
    sed -i '5s/^/1/' state/*.counts
    tpacf "${job[@]}" --checkpoint state >table.csv 2>errors
    as_expected table.csv
    same "$(grep -c 'is damaged' errors)" 3
}

@test "MPI is started only under a launcher" {
    on_two_ranks
    local unusable=(env OMPI_MCA_pml=none_such tpacf --data "$skies/d.csv")
    bounded "${unusable[@]}" >alone.csv
    bounded "${launcher[@]}" tpacf --data "$skies/d.csv" >ranks.csv
    # Open MPI 4 sometimes garbles its help messages on their way to mpirun, so none is expected.
    run ! bounded "${launcher[@]}" "${unusable[@]}"
    ((status != 124))
    [[ $output != *theta_min* ]]
}
