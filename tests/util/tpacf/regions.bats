# Jackknife regions that are saved and used again, and the tables of each object's region.

load common

bins=(--min 10 --max 100 --bins 3)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sky 1 1200 3 >d.csv
    sky 2 4000 >r.csv
    tpacf --data d.csv --randoms r.csv "${bins[@]}" --jackknife 12 --save-regions regions.json \
        --save-data-regions d-regions.csv --save-randoms-regions r-regions.csv -o first.csv
}

# numbers <TABLE: all but its comments.
numbers() {
    grep -v '^#'
}

# labelled CATALOGUE REGIONS: the catalogue, with each row's region as one more column.
labelled() {
    paste -d , "$1" <(echo region && column region <"$2")
}

@test "saved regions give the same table again" {
    tpacf --data d.csv --randoms r.csv "${bins[@]}" --load-regions regions.json >again.csv
    grep -Fx '# regions_file: "regions.json"' again.csv
    grep -v '^# regions_file' again.csv | diff - first.csv
    same "$(jq -c '[.format, .version, (.regions | length), ([.regions[].randoms] | add)]' regions.json)" \
        '["tpacf regions",1,12,4000]'
    same "$(sed -n 's/^# regions_id: //p' first.csv d-regions.csv | uniq)" "$(jq -r .id regions.json)"
}

# The first cut is like a bin of redshift, and the second takes a strip off the sky.
@test "cuts move the regions of --jackknife, but not saved ones" {
    local cut
    for cut in 'w < 1' 'dec > 20.2'; do
        local job=(--data d.csv --randoms r.csv --where "$cut" --regions-only
            --save-data-regions cut.csv)
        tpacf "${job[@]}" --jackknife 12
        (($(numbers <cut.csv | grep -cvFxf d-regions.csv) > 0))
        tpacf "${job[@]}" --load-regions regions.json
        empty "$(numbers <cut.csv | grep -vFxf d-regions.csv)"
        (($(column row <cut.csv | wc -l) > 500))
    done
}

@test "the objects' regions are those of the jackknife, in a cross-correlation with cuts too" {
    sky 3 900 3 >d2.csv
    sky 4 3000 >r2.csv
    tpacf --data d2.csv --randoms r2.csv --load-regions regions.json --regions-only \
        --save-data-regions d2-regions.csv --save-randoms-regions r2-regions.csv
    local name
    for name in d r d2 r2; do
        labelled $name.csv $name-regions.csv >$name-labelled.csv
    done
    local job=("${bins[@]}" --data-where 'w < 1' --data2-where 'w >= 1')
    tpacf --data d.csv --randoms r.csv --data2 d2.csv --randoms2 r2.csv "${job[@]}" \
        --load-regions regions.json --save-randoms2-regions again.csv | numbers >saved
    tpacf --data d-labelled.csv --randoms r-labelled.csv --data2 d2-labelled.csv \
        --randoms2 r2-labelled.csv "${job[@]}" --regions region | numbers | diff - saved
    has "$(<saved)" w_without_12
    diff <(numbers <again.csv) <(numbers <r2-regions.csv)
}

# The file is long enough to be read in several chunks.
@test "an object's row counts the rows that are cut or bad, and not the comments" {
    sky 5 150000 | sed -e '7s/,2[^,]*/,91/' -e '9s/^/# a comment\n\n/' >long.csv
    tpacf --data long.csv --randoms r.csv --data-where 'w < 1' --skip-bad --threads 2 \
        --load-regions regions.json --regions-only --save-data-regions rows.csv
    column row ra dec <rows.csv | diff - <(
        awk -F , '/^[0-9]/ && ++row && $2 < 90 && $3 < 1 { print row, $1 "000", $2 "000" }' long.csv
    )
}

@test "the rows of a catalogue in several files are counted on from file to file" {
    sed '500,$d' r.csv >first-part.csv
    sed '2,499d' r.csv >second-part.csv
    tpacf --data d.csv --randoms {first,second}-part.csv --randoms-join all --where 'w < 1' \
        --load-regions regions.json --regions-only --save-randoms-regions joined.csv
    empty "$(numbers <joined.csv | grep -vFxf r-regions.csv)"
    (($(column row <joined.csv | tail -n 1) > 3900))
}

@test "each random set has a table of its own" {
    sky 3 3000 >r2.csv
    local job=(--data d.csv --randoms r.csv r2.csv --load-regions regions.json --regions-only)
    refuses 2 "one name for each catalogue of --randoms: 2, not 1" "${job[@]}" \
        --save-randoms-regions a.csv
    tpacf "${job[@]}" --save-randoms-regions a.csv b.csv
    diff <(numbers <a.csv) <(numbers <r-regions.csv)
    same "$(column row <b.csv | xargs)" "$(seq 3000 | xargs)"
}

@test "regions that do not fit the survey are refused, and nothing is written" {
    local saved=(--load-regions regions.json --save-data-regions new.csv)
    refuses 1 "the regions in regions.json do not fit r.csv: it fills only about 6 of the 12" \
        --data d.csv --randoms r.csv --where 'ra < 13' "${saved[@]}"
    refuses 1 "100% of it lies outside them, as at RA 2" \
        --data d.csv --randoms r.csv --ra dec --dec ra "${saved[@]}"
    tpacf --data d.csv --randoms r.csv --where 'ra < 14' --jackknife 12 --regions-only \
        --save-regions regions.json
    refuses 1 "% of it lies outside them, as at RA 1" --data d.csv --randoms r.csv "${saved[@]}"
    [[ ! -e new.csv ]]
}

@test "in a cross-correlation, the regions need fit only one catalogue" {
    tpacf --data d.csv --randoms r.csv --data-where 'ra < 13' --randoms-where 'ra < 13' \
        --data2 d.csv --randoms2 r.csv "${bins[@]}" --load-regions regions.json >table.csv
    agree 1 <(column w_err <table.csv) <(column w_err <first.csv)
}

@test "a file that is not whole regions of this version is refused" {
    local job=(--data d.csv --randoms r.csv --load-regions bad.json) change
    refuses 1 "bad.json: No such file" "${job[@]}"
    refuses 1 ".: Is a directory" --data d.csv --randoms r.csv --load-regions .
    for change in 'head -c 500' 'head -c 0' 'jq .planes' 'cat d.csv'; do
        $change <regions.json >bad.json
        refuses 1 "bad.json is not a whole file of regions" "${job[@]}"
    done
    jq '.version = 2' regions.json >bad.json
    refuses 1 "that this version of tpacf cannot read" "${job[@]}"
    for change in '.planes[3][3] += 1e-9' 'del(.planes[0])' 'del(.regions[0])' '.planes = 7' \
        '.regions[0].ra = "north"' 'del(.id)'; do
        jq "$change" regions.json >bad.json
        refuses 1 "bad.json is damaged" "${job[@]}"
    done
    { printf '\xef\xbb\xbf' && jq -S . regions.json | sed 's/$/\r/'; } >bad.json
    tpacf "${job[@]}" "${bins[@]}" | numbers | diff - <(numbers <first.csv)
}

@test "options for regions that contradict each other are refused" {
    local job=(--data d.csv --randoms r.csv)
    refuses 2 "excludes" "${job[@]}" --jackknife 12 --load-regions regions.json
    refuses 2 "--save-regions needs --jackknife" "${job[@]}" --regions patch --save-regions a.json
    refuses 2 "needs --jackknife or --load-regions" "${job[@]}" --save-data-regions a.csv
    refuses 2 "needs --data2" "${job[@]}" --jackknife 4 --save-data2-regions a.csv
    refuses 2 "cannot write .fits" "${job[@]}" --jackknife 4 --save-regions a.fits
    refuses 2 "--regions-only needs" "${job[@]}" --jackknife 4 --regions-only
    refuses 2 "need the counts" "${job[@]}" --jackknife 4 --regions-only --save-regions a.json -o w.csv
    refuses 2 "already an input" "${job[@]}" --jackknife 4 --save-data-regions d.csv
    cp regions.json kept
    refuses 2 "already an input" "${job[@]}" --load-regions kept -o kept
}

@test "a checkpoint serves every run with its regions, and no run with others" {
    local job=(--data d.csv --randoms r.csv "${bins[@]}" --checkpoint state --verbose)
    tpacf "${job[@]}" --jackknife 12 >/dev/null
    tpacf "${job[@]}" --load-regions regions.json 2>errors | numbers | diff - <(numbers <first.csv)
    grep '12288 slices came from the checkpoint' errors
    tpacf "${job[@]}" --load-regions regions.json --data-where 'w < 1' >/dev/null 2>errors
    grep ' 4096 slices came from the checkpoint' errors

    tpacf --data d.csv --randoms r.csv --where 'w < 1' --jackknife 12 --regions-only \
        --save-regions other.json
    refuses 1 "other input or regions" "${job[@]}" --load-regions other.json
}

@test "a file of regions in format 1 keeps its meaning" {
    lattice 6000 1 >r.csv
    tpacf --data r.csv --randoms r.csv --regions-only --save-data-regions objects.csv \
        --load-regions "$SOURCE_DIR/tests/util/tpacf/regions-1.json"
    # Its planes are the meridian of RA 49.5, and the equator's neighbour at declination -0.5.
    column ra dec region <objects.csv |
        awk '$3 == 1 + 2 * ($1 > 49.5) + ($2 > -0.5) { ++right } END { exit right != 6000 }'
}
