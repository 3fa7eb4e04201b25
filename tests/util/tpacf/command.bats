# The command line, and the files that tpacf writes.

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sky 1 300 3 >d.csv
    sky 2 900 >r.csv
}

@test "bins are five a decade from 0.01 to 10000 arcmin, in any unit" {
    tpacf --data d.csv >table.csv
    same "$(grep -v '^#' table.csv | head -n 1)" theta_min,theta_max,dd
    same "$(column theta_min <table.csv | sed -n '1p;6p;26p;31p' | xargs)" "0.01 0.1 1000"
    same "$(tpacf --data d.csv --unit rad | column dd)" "$(column dd <table.csv)"
}

@test "absurd settings are refused" {
    refuses 2 "--data is required"
    refuses 2 "from 1 to 10000" --data d.csv --bins 1e9
    refuses 2 "from 1 to 4096" --data d.csv --threads -1
    refuses 2 "takes a number" --data d.csv --min nan
    refuses 2 "below --max" --data d.csv --min 5 --max 5
    refuses 2 "past 180 degrees" --data d.csv --max 181 --unit deg
    refuses 2 "cannot start at 0" --data d.csv --min 0
    refuses 2 "past the limit" --data d.csv --randoms r.csv --bins 5000 --jackknife 5000
    refuses 2 "needs --randoms" --data d.csv --jackknife 5
    refuses 2 "cannot share its work" --data d.csv --engine cpu,reference
    refuses 1 "too few to make 1000 regions" --data d.csv --randoms r.csv --jackknife 1000
}

@test "a missing weight column is an error, unless that catalogue is excused" {
    cut -d , -f 1,2 r.csv >bare.csv
    refuses 1 'bare.csv: there is no column "w"' --data d.csv --randoms bare.csv --weight w
    tpacf --data d.csv --randoms bare.csv --weight w --randoms-weight none \
        --data-where 'patch < 3' --min 5 --max 50 --counts-only >table.csv
    same "$(column rr <table.csv)" "$(column rr_weighted <table.csv)"
    grep "^# data: .* $(grep -c '[345]$' d.csv) rows cut.*where \"patch\" < 3" table.csv
}

@test "--skip-bad gives the result of deleting the row, and says so" {
    sed '7s/,2[^,]*/,91/' d.csv >bad.csv
    refuses 1 'bad.csv: line 7: "dec" is "91", a declination past 90' --data bad.csv
    tpacf --data bad.csv --skip-bad >table.csv 2>errors
    grep 'bad.csv: skipped 1 bad row' errors
    same "$(column dd <table.csv)" "$(sed 7d d.csv | gzip | tpacf --data - | column dd)"
}

@test "an output's name may not promise another format" {
    refuses 2 "--output cannot write .hdf5" --data d.csv -o w.HDF5
    refuses 2 "ends in .csv, .ecsv or .fits" --data d.csv -o w.fits.gz
    refuses 2 "--plot cannot write .pdf" --data d.csv --randoms r.csv --plot w.pdf
    empty "$(find . -name 'w.*')"
}

@test "randoms on another sky give no w, but --counts-only gives their counts" {
    local swapped=(--data d.csv --randoms r.csv --randoms-ra dec --randoms-dec ra --min 5 --max 50)
    refuses 1 "100% of d.csv lies where r.csv has no randoms" "${swapped[@]}"
    tpacf "${swapped[@]}" --counts-only --jackknife 4 >table.csv
    same "$(grep -v '^#' table.csv | head -n 1)" theta_min,theta_max,dd,dr,rr
    same "$(column dr <table.csv | sort -u)" 0
}

@test "no point pairs with itself in a cross-correlation" {
    local job=(--data d.csv --randoms r.csv --linear --max 20 --bins 2 --weight w --regions patch)
    tpacf "${job[@]}" >auto.csv
    tpacf "${job[@]}" --data2 d.csv --randoms2 r.csv >cross.csv
    same "$(column dd rr <cross.csv)" "$(column dd rr <auto.csv | awk '{ print 2 * $1, 2 * $2 }')"
    agree 1e-9 <(column w w_err <cross.csv) <(column w w_err <auto.csv)
}

@test "a site's settings for other providers do not stop a run" {
    tpacf --data d.csv >expected.csv
    FI_PROVIDER=tcp FI_PROVIDER_PATH=$PWD tpacf --data d.csv | diff - expected.csv
    FI_PROVIDER=^softhfi,shm tpacf --data d.csv | diff - expected.csv
}

@test "tasks that MPI has not joined do not each do the whole job" {
    SLURM_STEP_NUM_TASKS=4 refuses 1 "srun started 4 tasks without MPI" --data d.csv
    SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=4 tpacf --data d.csv | grep theta_min
}

@test "too few jackknife regions for the bins draw a warning" {
    tpacf --data d.csv --randoms r.csv --min 10 --max 100 --jackknife 7 >/dev/null 2>errors
    grep '7 regions are too few for 5 bins' errors
    tpacf --data d.csv --randoms r.csv --min 10 --max 100 --jackknife 8 >/dev/null 2>errors
    [[ ! -s errors ]]
}

@test "a bin without an error is flagged, in the table and the covariance" {
    printf 'ra dec field\n0 0 a\n1 0 a\n10 0 b\n20 0 c\n' >few.txt
    printf 'ra dec field\n0 0 a\n1 0 a\n3 0 a\n10 0 b\n20 0 c\n' >more.txt
    printf '%s\n' 0.5 1.5 4 30 >edges
    local job=(--data few.txt --randoms more.txt --edges edges --unit deg)
    tpacf "${job[@]}" --regions field --covariance covariance.csv >table.csv 2>errors
    grep 'are nan, in bins 1-2' errors
    same "$(column w_err <table.csv | grep -n nan | xargs)" "1:nan 2:nan"
    same "$(grep -c '^# flagged_errors: .* are nan, in bins 1-2$' table.csv covariance.csv | xargs)" \
        "table.csv:1 covariance.csv:1"
}

@test "a failed run leaves old files alone, and no input is ever written over" {
    echo precious >w.csv
    refuses 1 "absent.csv: No such file" --data absent.csv -o w.csv
    same "$(cat w.csv)" precious
    refuses 2 "already an input" --data d.csv -o ./d.csv
    refuses 1 "cannot write nowhere/w.csv" --data d.csv -o nowhere/w.csv
    refuses 1 "No space left" --data d.csv -o /dev/full
}

@test "a file is replaced and not rewritten, with its old mode or else the usual one" {
    echo precious >w.csv
    chmod 604 w.csv
    ln w.csv link.csv
    umask 027
    tpacf --data d.csv --randoms r.csv -o w.csv --plot w.svg
    same "$(column dd <w.csv | wc -l)" 30
    same "$(<link.csv)" precious
    same "$(stat -c %a w.csv w.svg | xargs)" "604 640"
    empty "$(find . -name '.softhfi*')"

    # A process of the same number on another host may be writing in this directory.
    bash -c 'echo theirs >.softhfi-$$.part && exec tpacf --data d.csv -o w.csv'
    same "$(cat .softhfi-*)" theirs
}

# shellcheck disable=SC2094 # to read and write one file is the mistake under test
@test "files that are open as standard streams are never lost" {
    local sum name jackknife=(--data d.csv --randoms r.csv --min 10 --max 100 --jackknife 9)
    sum=$(cksum d.csv)
    refuses 2 "already an input" --data - -o d.csv <d.csv
    refuses 2 "already an input" --data /dev/stdin -o d.csv <d.csv
    refuses 1 "cannot write /dev/stdin" --data r.csv -o /dev/stdin <d.csv
    run -2 bash -c 'tpacf --data d.csv >>d.csv'
    same "$(cksum d.csv)" "$sum"

    echo precious >log
    for name in /dev/fd/1 /proc/self/fd/1 /dev/stdout log; do
        tpacf --data d.csv -o $name >>log
    done
    tpacf --data d.csv -o /dev/stderr 2>>log
    tpacf --data d.csv -o /dev/fd/7 7>>log
    same "$(head -n 1 log) $(grep -c '^theta_min' log)" "precious 6"

    run -2 bash -c 'tpacf "$@" --covariance out.csv >out.csv' - "${jackknife[@]}"
    has "$output" "out.csv is already an input or an output"
    tpacf "${jackknife[@]}" --covariance /dev/stdout >out.csv
    same "$(grep -c '^theta_min\|^# covariance' out.csv)" 2
}

@test "a file's name stays text in the table and the plot" {
    local name=$'<a>&\n"b".csv'
    mv d.csv "$name"
    tpacf --data "$name" --randoms r.csv --min 10 --max 100 --plot w.svg >table.csv
    grep -F '# data: "<a>&\n\"b\".csv", 300 points' table.csv
    grep -F '>&lt;a&gt;&amp;\n\"b\".csv: Landy-Szalay, with Poisson errors<' w.svg
    same "$(grep -c '<circle' w.svg)" 5
    run -1 grep -E 'nan|inf' w.svg
}

@test "progress with the time left goes to a terminal" {
    need script
    has "$(bounded script -qec 'tpacf --data d.csv -o w.csv' /dev/null)" "% done, 0:"
}
