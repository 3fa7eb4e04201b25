# tpacf against answers that came from elsewhere.
# shellcheck disable=SC2154 # need_data sets $data

setup_file() {
    load common
    cd "$BATS_FILE_TMPDIR" || return
    sky 12345 1500 5 >d.csv
    sky 54321 4000 >r.csv
    # TreeCorr would count a point that is also in d.csv among its own possible pairs.
    sky 12345 1000 4 | sed '2,$s/,/0001,/' >d2.csv
    sky 777777 3000 >r2.csv
}

load common
skies=$BATS_FILE_TMPDIR
bins=(--min 2 --max 54 --bins 3)

# equals_treecorr KIND OPTION...
equals_treecorr() {
    local rule
    for rule in match simple; do
        tpacf --data "$skies/d.csv" --randoms "$skies/r.csv" "${bins[@]}" --weight w \
            --regions patch --cross-pairs $rule --covariance covariance.csv "${@:2}" |
            column w w_err w_without_{1..6} | cat - covariance.csv >ours
        grep -x -A 6 "# $1 $rule" "$SOURCE_DIR/tests/util/tpacf/treecorr.txt" >theirs
        agree 1e-5 ours theirs
    done
}

# rebuilt <TABLE: w for each bin, by the formula and the norms in the table's own comments.
rebuilt() {
    local table formula
    table=$(cat)
    formula=$(sed -n 's/^# w: //p' <<<"$table" | sed -E 's/[a-z_]+/value["&"]/g')
    awk -F '(: |,)' -v OFMT=%.15g '
        /^#/ { value[substr($1, 3)] = $2; next }
        !header++ { split($0, names, ","); next }
        { for (i in names) value[names[i]] = $i; print '"$formula"' }' <<<"$table"
}

@test "DD, DR and RR equal Parboil's small reference" {
    need_data parboil-small
    tpacf --data "$data/Datapnts.1" --randoms "$data"/Randompnts.* --min 1 --max 10000 \
        --counts-only >table.csv
    same "$(column dd dr rr <table.csv | xargs)" "$(xargs <"$data/tpacf.out")"
    same "$(wc -w <"$data/tpacf.out")" 60
}

@test "DD, mean weights and mean angles equal Corrfunc's Mr19 reference" {
    need_data mr19
    local mr19=(--data "$data/ra_dec_weight.txt" --edges "$data/angular_bins" --unit deg --weight 3)
    tpacf "${mr19[@]}" --mean-angle | column dd dd_weighted theta_mean |
        awk '{ printf "%d %.8f %.8f\n", 2 * $1, $2 / $1, $3 }' >ours
    awk '{ print $1, $5, $2 }' "$data/Mr19_mock_wtheta.DD" | diff - ours
    # Without angles, the weights take the vector code's path.
    tpacf "${mr19[@]}" | column dd dd_weighted | awk '{ printf "%d %.8f\n", 2 * $1, $2 / $1 }' |
        diff - <(cut -d ' ' -f 1,2 ours)
}

@test "the SDSS files are read as they come" {
    need_data sdss
    local whole=(--linear --bins 1 --max 180 --unit deg) rows
    rows=$(($(wc -l <"$data/SDSSobjects.csv") - 1))
    same "$(tpacf --data "$data/SDSSobjects.csv" "${whole[@]}" | column dd)" \
        $((rows * (rows - 1) / 2))
    same "$(tpacf --data "$data/test_dr8_gals_with_zred.fit" "${whole[@]}" | column dd)" \
        $((4830 * 4829 / 2))
}

@test "both jackknife rules equal TreeCorr's" {
    equals_treecorr auto
}

@test "both jackknife rules equal TreeCorr's in a cross-correlation" {
    equals_treecorr cross --data2 "$skies/d2.csv" --randoms2 "$skies/r2.csv"
}

@test "the mock's w follows its formula" {
    tpacf mock sky --points 60000
    tpacf --data sky/data.csv --randoms sky/randoms.csv --min 0.1 --max 25 --jackknife 40 |
        column theta_min theta_max w w_err >measured
    awk '
        function ring(width, centres) {
            return (exp(-(inner / width) ^ 2 / 4) - exp(-(outer / width) ^ 2 / 4)) / centres
        }
        {
            inner = $1 / 60; outer = $2 / 60
            excess = ring(0.005, 75) + ring(0.025, 18) + ring(0.125, 4)
            w = excess / 9 / (3.14159265359 * (outer ^ 2 - inner ^ 2))
            print w >"formula"
            print $0, w
            if (($3 - w) ^ 2 > (4 * $4) ^ 2 || !($4 > 0 && $4 < w / 4)) wrong = 1
        }
        END { exit wrong || NR != 12 }' measured
    agree 1e-5 <(column w <sky/expected.csv) formula
    refuses 1 "never replaces a file" mock sky
}

@test "a small case comes out as it does by hand" {
    printf '0 0\n1 0\n3 0\n' >d.txt
    printf '0 1\n0 2\n' >r1.txt
    printf '2 0\n4 0\n5 0\n' >r2.txt
    printf '0.5\n1.7\n6\n180\n' >edges
    run -0 --separate-stderr tpacf --data d.txt --randoms r1.txt r2.txt --edges edges --unit deg
    has "$output" $'# dd_norm: 3\n# dr_norm: 15\n# rr_norm: 4\n'
    has "$output" $'# w_err: Poisson'
    has "$output" $'\ntheta_min,theta_max,dd,dr,rr,w,w_err\n'
    same "$(column dd dr rr <<<"$output" | xargs)" "1 5 2 2 10 2 0 0 0"
    # (1/3 - 2 * 5/15) / (2/4) + 1, and (2/3 - 2 * 10/15) / (2/4) + 1
    agree 1e-9 <(column w <<<"$output" | head -n 2) <(echo .333333333333 -.333333333333)
    # Half of the random pairs are in each bin. For each unit of count over norm, the shot noise is
    # 1/3 for DD, 1/15 for DR and 1/4 for RR. So the variances are
    # 2 (1/6 + (4/15 + (2/3)^2 / 4) / 2) = 32/45 and 2 (2/9 + (4/15 + (4/3)^2 / 4) / 2) = 52/45.
    agree 1e-5 <(column w_err <<<"$output" | head -n 2) <(echo 0.843274 1.074968)
    has "$output" $'# flagged: no random pairs, so w is nan, in bins 3\n'
    has "$output" $'\n6,180,0,0,0,nan,nan'
}

@test "w can be rebuilt from the table alone, whatever the estimator" {
    local more
    for more in "--randoms $skies/r.csv $skies/r2.csv" \
        "--randoms $skies/r.csv --weight w --randoms-weight none" \
        "--data2 $skies/d2.csv --randoms $skies/r.csv --randoms2 $skies/r2.csv $skies/r.csv" \
        "--data2 $skies/d2.csv --randoms2 $skies/r2.csv --weight w*w"; do
        # shellcheck disable=SC2086 # it is a list of words
        (set -f && tpacf --data "$skies/d.csv" "${bins[@]}" $more >table.csv)
        agree 1e-12 <(rebuilt <table.csv) <(column w <table.csv)
    done
    grep -x '# estimator: Davis-Peebles' table.csv
}

@test "Davis-Peebles takes the randoms of either catalogue" {
    tpacf --data "$skies/d.csv" --data2 "$skies/d2.csv" --randoms2 "$skies/r2.csv" "${bins[@]}" |
        column dd dr w >one
    tpacf --data "$skies/d2.csv" --data2 "$skies/d.csv" --randoms "$skies/r2.csv" "${bins[@]}" |
        column dd dr w >other
    agree 1e-14 one other
}

@test "antipodes fall in a last bin that ends at 180 degrees, and coincident points in one from 0" {
    printf '10 20\n190 -20\n10 20\n' >d.txt
    same "$(tpacf --data d.txt --linear --bins 2 --max 180 --unit deg | column dd | xargs)" "1 2"
    same "$(tpacf --data d.txt --min 1 --max 10799.99 --bins 1 | column dd)" 0
}

@test "the steps agree with the reference, but for fixed point" {
    tpacf steps --points 3000 --threads 2 >steps.csv
    same "$(column step <steps.csv | paste -sd ,)" \
        "reference,unrolled and banked,wide,fixed point,several devices,tree"
    same "$(column count_error <steps.csv | awk '{ print ($1 > 0) }' | xargs)" "0 0 0 1 1 0"
    grep 'edge of 0.01 arcmin at 0.0098' steps.csv
}
