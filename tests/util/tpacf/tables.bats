# ECSV and FITS tables, as astropy reads them with no options.

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sky 1 300 3 >d.csv
    sky 2 1500 >r.csv
    /usr/bin/python3 -c 'import astropy' || skip "python3-astropy is not installed"
    grep -q HAVE_CFITSIO=1 "$BUILD_DIR/Makefile" || skip "tpacf was built without CFITSIO"
}

# as_csv TABLE...: each has the settings and the numbers of the CSV file of the same stem.
as_csv() {
    /usr/bin/python3 "$SOURCE_DIR/tests/util/tpacf/compare_tables.py" "$@"
}

in_astropy() {
    /usr/bin/python3 -W error -c "from astropy.table import Table; $1"
}

@test "every table has the same numbers and settings in each format" {
    local format
    sky 3 1200 >r2.csv
    for format in csv ecsv fits; do
        tpacf --data d.csv --randoms r.csv r2.csv --data2 d.csv --randoms2 r2.csv --weight w \
            --where 'w > 0.6' --jackknife 9 --mean-angle --checkpoint state -o cross.$format \
            --covariance covariance.$format --save-data-regions objects.$format
        tpacf --data d.csv --randoms r.csv --regions patch --min 10 --max 20 --bins 1 \
            -o named.$format --covariance single.$format
        tpacf --data d.csv --unit rad -o counts.$format
        tpacf mock sky --points 50 --format $format
    done
    grep -c nan cross.csv covariance.csv
    as_csv {cross,covariance,objects,named,single,counts,sky/{data,randoms,expected}}.{ecsv,fits}
    same "$(in_astropy '
for name in "cross.ecsv", "counts.fits":
    print(Table.read(name)["theta_min"].unit, Table.read(name)["dd"].dtype.kind)
print(Table.read("objects.fits")["ra"].unit, Table.read("single.fits")["covariance"].shape)' | xargs)" \
        "arcmin i rad i deg (1, 1)"
}

@test "a FITS table holds more regions than FITS allows columns" {
    local format
    for format in csv fits; do
        tpacf --data d.csv --randoms r.csv --min 10 --max 100 --jackknife 1200 -o w.$format
    done
    as_csv w.fits
}

@test "names and cuts stay text in YAML and in FITS headers" {
    local format names=() name
    # A long value is continued over several cards, each of which ends in an ampersand.
    for name in $'a: [b]\n# !!x {&c} \\ "d"' 'été 星 🔭' $'\xff.\xe2\x80\xa8' "$(printf "'& %.0s" {1..70})" \
        "$(printf "x'%.0s" {1..100})" "$(printf "'%.0s" {1..150})"; do
        cp r.csv "$name"
        names+=("$name")
    done
    sed -i "1s/patch/it's: #1/" d.csv
    for format in csv ecsv fits; do
        bounded tpacf --data d.csv --data-where "\"it's: #1\" < 9" --randoms "${names[@]}" -o w.$format
    done
    as_csv w.ecsv w.fits
    empty "$(LC_ALL=C tr -d '\n -~' <w.ecsv)"
    has "$(PYTHONUTF8=1 in_astropy 'print(Table.read("w.ecsv").meta["randoms"][1])')" '"été 星 🔭"'
}

@test "tpacf reads its own ECSV and FITS, and the name's case does not matter" {
    tpacf --data d.csv --randoms r.csv --jackknife 4 --regions-only \
        --save-data-regions d.ECSV --save-randoms-regions r.FIT
    same "$(head -c 7 d.ECSV) $(head -c 6 r.FIT)" "# %ECSV SIMPLE"
    local bins=(--min 10 --max 100 --bins 1)
    same "$(tpacf --data d.ECSV --randoms r.FIT "${bins[@]}" --regions region | column dd rr w_err)" \
        "$(tpacf --data d.csv --randoms r.csv "${bins[@]}" --jackknife 4 | column dd rr w_err)"
}
