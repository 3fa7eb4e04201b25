# What tpacf's tests share. Each runs in a directory of its own.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"
PATH=$BUILD_DIR/util/tpacf:$PATH

# sky SEED ROWS [CLUMP]: a catalogue of 6 by 4 degrees, with weights and six patches. Its points
# come CLUMP at a time. The generator is Park and Miller's, so that every awk writes the same file.
sky() {
    awk -v state="$1" -v rows="$2" -v clump="${3:-1}" '
        function uniform() { return (state = state * 16807 % 2147483647) / 2147483647 }
        BEGIN {
            print "ra,dec,w,patch"
            for (row = 0; row < rows; row++) {
                if (row % clump == 0) {
                    x = 6 * uniform()
                    y = 4 * uniform()
                } else {
                    x = (x + 5.9 + 0.2 * uniform()) % 6
                    y = (y + 3.9 + 0.2 * uniform()) % 4
                }
                printf "%.6f,%.6f,%.3f,%d\n", 10 + x, 20 + y, 0.5 + uniform(),
                    int(x / 2) + 3 * int(y / 2)
            }
        }'
}

# column NAME... <TABLE: those columns' values, a bin to a line.
column() {
    awk -F, -v names="$*" '
        /^#/ { next }
        !header++ { for (i = 1; i <= NF; i++) place[$i] = i; count = split(names, wanted, " "); next }
        {
            for (i = 1; i <= count; i++) {
                if (!(wanted[i] in place)) exit 1
                printf "%s%s", $place[wanted[i]], i < count ? " " : "\n"
            }
        }'
}

# agree TOLERANCE FILE FILE: they hold the same numbers, at least one, within a relative tolerance.
agree() {
    paste <(grep -v '^#' "$2" | tr , ' ' | xargs -n 1000 | tr ' ' '\n') \
        <(grep -v '^#' "$3" | tr , ' ' | xargs -n 1000 | tr ' ' '\n') | awk -v tolerance="$1" '
        NF != 2 || /nan|inf/ || !($1 ~ /[0-9]/) || ($1 - $2) ^ 2 > (tolerance * $2) ^ 2 {
            print "number " NR " is " $1 ", not " $2
            wrong = 1
        }
        END { exit wrong || NR == 0 }'
}

# refuses STATUS TEXT ARGUMENT...: tpacf exits so, says TEXT, and prints no table.
# shellcheck disable=SC2154 # run sets stderr
refuses() {
    local expected=$1 text=$2
    shift 2
    run --separate-stderr tpacf "$@"
    echo "tpacf $*: status $status, $stderr"
    [[ $status == "$expected" && $stderr == *"$text"* && -z $output ]]
}

need_opencl() {
    local list
    list=$(softhfi accel)
    grep -q '^opencl:' <<<"$list" || skip "no OpenCL device has doubles"
}

# need_data FOLDER: sets $data to a folder of public catalogues, which the repository does not hold.
need_data() {
    data=${SOFTHFI_DATA:-$SOURCE_DIR/../shared/data}/$1
    [[ -d $data ]] || skip "$data is absent"
}

# lattice ROWS STEP: up to 6000 points at whole degrees, with weights and two patches. It has few
# angles, so that its digest does not hang on how a C library rounds some rare sine.
lattice() {
    awk -v rows="$1" -v step="$2" 'BEGIN {
        print "ra,dec,w,patch"
        for (row = 0; row < rows; row++) {
            place = row * step % 6000
            ra = place % 100
            print ra "," int(place / 100) - 30 "," 1 + row % 4 / 4 "," int(ra / 50)
        }
    }'
}
