# shellcheck shell=bash
# What the benchmarks of tpacf share. They work in a scratch directory.

PATH=$BUILD_DIR/util/tpacf:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

# A name, the number of points, and the first edge, last edge and number of bins, in arcmin.
# shellcheck disable=SC2034 # for those that source this
skies='wide 100000 0.01 10000 30
mid 300000 0.6 600 15
narrow 1000000 0.06 60 15'

# uniform SEED ROWS: 120 by 60 degrees, with weights and 50 regions.
uniform() {
    awk -v seed="$1" -v rows="$2" 'BEGIN {
        for (srand(seed); rows-- > 0;) {
            x = rand(); y = rand(); z = y * sqrt(0.75)
            printf "%.8f %.8f %.4f %d\n", 120 + 120 * x, atan2(z, sqrt(1 - z * z)) * 57.29577951,
                0.5 + rand(), 5 * int(10 * x) + int(5 * y)
        }
    }'
}
