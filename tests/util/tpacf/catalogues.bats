# The options that say how catalogues are read.

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sky 1 300 3 >d.csv
    sky 2 900 >r.csv
    bins=(--min 5 --max 50)
}

# halves FILE: writes west-FILE and east-FILE.
halves() {
    awk -F , 'NR == 1 || $1 < 13' "$1" >"west-$1"
    awk -F , 'NR == 1 || $1 >= 13' "$1" >"east-$1"
}

@test "a catalogue in several files gives the result of one" {
    sky 3 900 >s.csv
    halves d.csv && halves r.csv && halves s.csv
    tpacf --data d.csv --randoms r.csv s.csv "${bins[@]}" --jackknife 9 >whole.csv
    tpacf --data {west,east}-d.csv --randoms {west,east}-r.csv {west,east}-s.csv --randoms-join 2 \
        "${bins[@]}" --jackknife 9 >joined.csv
    agree 1e-12 <(column dd dr rr w w_err <joined.csv) <(column dd dr rr w w_err <whole.csv)
    grep -F '# data: "west-d.csv + east-d.csv", 300 points' joined.csv

    refuses 1 "with --randoms-join" --data d.csv --randoms {west,east}-r.csv "${bins[@]}"
    same "$(tpacf --data d.csv --randoms {west,east}-r.csv --randoms-join all | column rr)" \
        "$(tpacf --data d.csv --randoms r.csv | column rr)"
    refuses 2 "needs a multiple of 2 files" --data d.csv --randoms r.csv --randoms-join 2
    refuses 1 "./d.csv is named twice" --data d.csv ./d.csv
    refuses 2 "already an input" --data {west,east}-d.csv -o east-d.csv
}

@test "a layout can be given for all catalogues, and another for one" {
    tpacf --data d.csv --randoms r.csv "${bins[@]}" >plain.csv
    { echo 1/2/3/4 && tr ,. /, <d.csv; } >d.txt
    { echo '# ra z dec patch' && sed 1d r.csv | tr , ' '; } >r.txt
    tpacf --data d.txt --randoms r.txt "${bins[@]}" --delimiter / --decimal comma --skip-rows 1 \
        --randoms-delimiter blanks --randoms-decimal point --randoms-skip-rows 0 \
        --randoms-header none >given.csv
    same "$(column dd dr rr <given.csv)" "$(column dd dr rr <plain.csv)"

    refuses 2 "--delimiter takes blanks, tab" --data d.csv --delimiter 7
    refuses 2 "--data-decimal takes point or comma" --data d.csv --data-decimal ';'
    refuses 2 "--header takes a line's number from 1" --data d.csv --header 0
    refuses 2 "need --data2" --data d.csv --data2-table 2
}

@test "--edges-decimal settles the commas of an edges file" {
    printf '1,2\n2,5\n6,10\n' >edges.csv
    refuses 1 "give --edges-decimal" --data d.csv --edges edges.csv
    same "$(tpacf --data d.csv --edges edges.csv --edges-decimal comma | column theta_max | xargs)" \
        "2.5 6.1"
}

@test "--where takes or and bit masks, and the table records them" {
    tpacf --data d.csv --where 'patch & 1 == 0 or w > 1.2' >cut.csv
    awk -F , 'NR == 1 || $4 % 2 == 0 || $3 > 1.2' d.csv >kept.csv
    same "$(column dd <cut.csv)" "$(tpacf --data kept.csv | column dd)"
    grep -F 'where ("patch" & 0x1 == 0x0 or "w" > 1.2)' cut.csv
}
