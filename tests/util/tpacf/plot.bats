# What the plot shows, and what it leaves out.

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sky 1 300 3 >d.csv
    sky 2 900 >r.csv
}

# heights <PLOT: how far down the page each point is, from left to right.
heights() {
    sed -nE 's/^<circle cx="[0-9.]+" cy="([0-9.]+)".*/\1/p'
}

@test "each point of the plot has a bar as long as its error" {
    tpacf --data d.csv --randoms r.csv --linear --min 20 --max 100 --bins 4 --plot w.svg >table.csv
    paste -d ' ' <(column w_err <table.csv) <(
        sed -nE 's/^<path d="M([0-9.]+) ([0-9.]+)L\1 ([0-9.]+)" stroke="#1f5fa8".*/\2 \3/p' w.svg
    ) | awk '
        { scale = ($2 - $3) / $1; if (NR == 1) first = scale }
        scale > 0 && scale > 0.97 * first && scale < 1.03 * first { ++right }
        END { exit !(right == 4 && NR == 4) }'
}

@test "with the default bins, the signal fills the plot as a power law" {
    tpacf mock sky --points 8000
    tpacf --data sky/data.csv --randoms sky/randoms.csv --plot w.svg >table.csv
    local shown
    shown=$(grep -c '<circle\|<polygon' w.svg)
    grep ">.*Not shown: $((30 - shown)) bins with too few pairs.<" w.svg
    ((shown >= $(column dd rr <table.csv | awk '$1 >= 10 && $2 >= 10' | wc -l) && shown <= 22))

    # The first eight points span a third of the height, each at the logarithm of its w.
    paste -d ' ' <(column dd rr w <table.csv | awk '$1 >= 10 && $2 >= 10 { print log($3) }') \
        <(heights <w.svg) | head -n 8 | awk '
        { w[NR] = $1; y[NR] = $2 }
        END {
            scale = (y[8] - y[1]) / (w[8] - w[1])
            for (i = 2; i < 8; i++) if ((y[1] + scale * (w[i] - w[1]) - y[i]) ^ 2 > 0.1) exit 1
            exit y[8] - y[1] < 120
        }'
}

@test "a bin without data pairs is shown if many were expected" {
    lattice 1200 1 >d.csv
    sky 2 3000 | awk -F , 'NR > 1 { print ($1 - 10) * 100 / 6 - 0.5, ($2 - 20) * 3 - 30.5 }' >r.txt
    tpacf --data d.csv --randoms r.txt --min 0.2 --max 0.8 --bins 2 --unit deg --plot w.svg >table.csv
    same "$(column dd <table.csv | xargs) $(heights <w.svg | wc -l)" "0 0 2"
}

@test "a plot is drawn even if no bin has enough pairs, or any" {
    tpacf --data d.csv --randoms r.csv --min 0.5 --max 0.7 --bins 1 --plot w.svg >table.csv
    (($(column rr <table.csv) < 10))
    same "$(heights <w.svg | wc -l)" 1
    tpacf --data d.csv --randoms r.csv --min 1000 --plot w.svg >table.csv
    grep 'Not shown: 5 bins' w.svg
    run -1 grep -E 'nan|inf|<circle' w.svg
}

@test "a long name is shortened in the title, between its letters" {
    local name
    name=$(printf '星%.0s' {1..60}).csv
    mv d.csv "$name"
    tpacf --data "$name" --randoms r.csv --plot w.svg >table.csv
    grep -F '>星星星星星…星星星星.csv: Landy-Szalay' w.svg
}
