# The command in three dimensions: its engines, ranks, checkpoints, files and refusals. Its numbers
# are checked in python/test_command.py.
# shellcheck disable=SC2154 # use_launcher sets $mpirun

load common
load holding

# deep SEED ROWS: a catalogue like sky's, with a distance r and a redshift z.
deep() {
    sky "$@" | awk -F , 'NR == 1 { print $0 ",r,z"; next }
        { printf "%s,%.3f,%.5f\n", $0, 500 + 80 * $3, 0.2 + 0.03 * $3 }'
}

# cube SEED ROWS: points in a box of side 60.
cube() {
    sky "$@" | awk -F , 'NR == 1 { print "x,y,z"; next }
        { printf "%.4f,%.4f,%.4f\n", ($1 - 10) * 10, ($2 - 20) * 15, ($3 - 0.5) * 60 }'
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    deep 1 1000 >d.csv
    deep 2 2500 >r.csv
    cube 3 1500 >box.csv
    files=(--data d.csv --randoms r.csv)
    bins=(--linear --bins 4 --max 16)
    survey=("${files[@]}" "${bins[@]}" --distance r --weight w --jackknife 8 --mode smu --mu-bins 3)
    periodic=(--data box.csv "${bins[@]}" --box 60 --jackknife 8 --mode rppi --pi-max 30 --pi-bins 2)
}

teardown() {
    abandon
}

# same_table FILE FILE
same_table() {
    same "$(column dd <"$1")" "$(column dd <"$2")"
    agree 1e-7 <(column xi xi_err <"$1") <(column xi xi_err <"$2")
}

# as_reference COMMAND...: it gives what the reference engine does, in a survey and in a box.
as_reference() {
    tpacf "${survey[@]}" --engine reference >expected.csv
    "$@" "${survey[@]}" >table.csv
    same_table table.csv expected.csv
    tpacf "${periodic[@]}" --engine reference >expected.csv
    "$@" "${periodic[@]}" >table.csv
    same_table table.csv expected.csv
}

@test "counts are the same on any threads, and on several accelerators" {
    as_reference tpacf --threads 1
    as_reference tpacf --engine cpu/1,cpu/3
}

@test "OpenCL gives the same counts, alone and beside the CPU" {
    need_opencl
    as_reference tpacf --engine opencl
    as_reference tpacf --engine opencl,cpu
}

@test "two ranks both work, and give the same counts" {
    use_launcher ompi4
    ldd "$BUILD_DIR/util/tpacf/tpacf" | grep -q libmpi || skip "tpacf was built without MPI"
    as_reference counted -- "$mpirun" -n 2 tpacf --verbose 2>errors
    same "$(grep -c '[1-9][0-9]* slices were counted by .* of rank' errors)" 4
}

@test "a killed run resumes from its checkpoint on other threads" {
    tpacf "${survey[@]}" --checkpoint whole >expected.csv
    hold whole "${survey[@]}" --engine cpu/1,cpu/2
    stop "$(accelerator_of 0 1)"
    release_until_saved
    abandon
    tpacf "${survey[@]}" --checkpoint state --threads 3 --verbose >table.csv 2>errors
    same_table table.csv expected.csv
    local reused
    reused=$(awk '/from the checkpoint/ { print $2 }' errors)
    ((reused > 0 && reused < 4096))
}

# If the trees come to be built otherwise, this fails until space_slicing has a new name.
@test "a stored count that was left unfinished resumes to the right counts" {
    cube 4 20000 >big.csv
    cp -r --no-preserve=mode "$SOURCE_DIR/tests/util/tpacf/checkpoint-1-space" state
    local stored=(--data big.csv --box 60 --mode smu --linear --bins 2 --max 6 --mu-bins 2
        --jackknife 2)
    tpacf "${stored[@]}" --checkpoint state --verbose >table.csv 2>errors
    grep -E ' 512 slices came from the checkpoint|slices its work otherwise' errors
    tpacf "${stored[@]}" | diff - table.csv
}

@test "a checkpoint is tied to the mode, both axes, the box and the line of sight" {
    local counts=(--data box.csv "${bins[@]}" --counts-only --checkpoint state) other
    tpacf "${counts[@]}" --mode smu --mu-bins 2 --box 60 >table.csv
    for other in "--mode rppi --pi-max 1 --pi-bins 2 --box 60" "--mode smu --mu-bins 3 --box 60" \
        "--mode smu --mu-bins 2 --box 61" "--mode smu --mu-bins 2 --los z" \
        "--mode smu --mu-bins 2 --box 60 --los x" "--mode theta --xyz"; do
        # shellcheck disable=SC2086 # It is a list of options.
        refuses 1 "made with other bins" "${counts[@]}" $other
    done
}

@test "regions that were saved for angles serve in three dimensions" {
    tpacf "${files[@]}" --jackknife 8 --regions-only --save-regions regions.json \
        --save-data-regions sky.csv
    tpacf "${files[@]}" "${bins[@]}" --mode s --distance r --load-regions regions.json \
        --save-data-regions space.csv >table.csv
    same "$(column row region <space.csv)" "$(column row region <sky.csv)"
    tpacf "${periodic[@]}" --save-data-regions cells.csv | grep -x '# regions_grid: 2 x 2 x 2'
    column x y z region <cells.csv | awk '
        $4 != 1 + 4 * int($1 / 30 % 2) + 2 * int($2 / 30 % 2) + int($3 / 30 % 2) { wrong = 1 }
        END { exit wrong || NR != 1500 }'
}

@test "positions are found in a file as people write it" {
    local counts=("${bins[@]}" --mode s --box 60) expected
    expected=$(tpacf --data box.csv "${counts[@]}" | column dd)
    sed '1s/.*/X [Mpc\/h],Y [h^-1 Mpc],Z (cMpc\/h)/' box.csv >titles.csv
    sed '1a Mpc/h,Mpc/h,Mpc/h' box.csv >units.csv
    sed '1s/.*/# x y z/; s/,/ /g' box.csv >comment.txt
    awk -F , 'NR > 1 { print NR, $3, $1, $2 }' box.csv >bare.txt
    sed '1s/.*/pos_1;pos_2;pos_3/; s/,/;/g; s/\./,/g' box.csv >named.csv
    for file in titles.csv units.csv comment.txt "bare.txt --position 3,4,2" \
        "named.csv --position pos_1,pos_2,pos_3"; do
        # shellcheck disable=SC2086 # It may have an option.
        same "$(tpacf --data $file "${counts[@]}" | column dd)" "$expected"
    done
    tpacf --data titles.csv "${counts[@]}" | grep -x '# unit: Mpc/h'
    tpacf --data units.csv "${counts[@]}" | grep -x '# unit: Mpc/h'
}

@test "a position that is in doubt is refused" {
    local s=("${bins[@]}" --mode s)
    refuses 1 "cannot tell where the points lie" --data d.csv "${s[@]}"
    tail -n +2 box.csv >bare.csv
    refuses 1 "name x, y and z with --position" --data bare.csv "${s[@]}"
    printf 'ra,dec,x,y,z\n10,20,512,300,0.3\n' >pixels.csv
    refuses 1 "cannot tell where the points lie" --data pixels.csv "${s[@]}"
    printf 'x,y,z\n0,0.6,0.8\n1,0,0\n' >unit.csv
    refuses 1 "unit vectors, which have no distance" --data unit.csv "${s[@]}"
    printf 'ra [deg],dec [deg],z\n10,20,0.3\n11,20,-1\n12,20,9000\n' >z.csv
    refuses 1 'is in "deg", so it is not a length' --data z.csv --position ra,dec,z "${s[@]}"
    refuses 1 "would be an angle too" --data d.csv --distance ra "${s[@]}"
    s+=(--data z.csv --redshift z --cosmology omega_m=0.3)
    refuses 1 'line 3: "z" is "-1", which is not above 0' "${s[@]}"
    refuses 1 'line 4: "z" is "9000", a redshift past 20' "${s[@]}" --where 'z > 0'
}

@test "lengths in two units are refused" {
    local s=(--mode s --box 60)
    sed '1s/.*/x [Mpc],y [Mpc],z [Mpc]/' box.csv >mpc.csv
    sed '1s/Mpc/Mpc\/h/g' mpc.csv >h.csv
    sed '1s/Mpc/kpc/' mpc.csv >mixed.csv
    refuses 1 "is in kpc, but" --data mixed.csv "${s[@]}" "${bins[@]}"
    refuses 1 "mpc.csv is in Mpc, but h.csv is in Mpc/h" --data mpc.csv h.csv "${s[@]}" "${bins[@]}"
    refuses 1 "mpc.csv is in Mpc, but h.csv is in Mpc/h" --data mpc.csv --data2 h.csv "${s[@]}" "${bins[@]}"
    printf '# s [kpc]\n1\n2\n' >edges.txt
    refuses 1 "edges.txt is in kpc, but mpc.csv is in Mpc" --data mpc.csv "${s[@]}" --edges edges.txt
    refuses 1 "these must be angles" --data d.csv --edges edges.txt
    printf '# theta [deg]\n1\n2\n' >edges.txt
    refuses 1 "only mode theta" --data mpc.csv "${s[@]}" --edges edges.txt
}

@test "data that do not fill the randoms' volume or the box are refused" {
    refuses 1 "distance runs from" "${survey[@]}" --data-where 'r < 580'
    refuses 1 "distance runs from" "${files[@]}" "${bins[@]}" --mode s --data-distance r \
        --randoms-redshift z --cosmology omega_m=0.3
    refuses 1 "does not fill the box" --data box.csv "${bins[@]}" --mode s --box 100
}

@test "points that spread wider than the box are refused by name, before the next file is read" {
    local s=("${bins[@]}" --mode s --counts-only)
    refuses 1 "in box.csv, and the side is 40" --data box.csv --randoms absent.csv "${s[@]}" --box 40
    printf 'x,y,z\n10,-20,10\n20,5,20\n' >centred.csv
    refuses 1 "y runs from -20 to 5 in centred.csv but from 0" --data box.csv --data2 centred.csv \
        "${s[@]}" --box 60
}

@test "options that cannot be met are refused before any file is read" {
    local expected options
    while IFS='|' read -r expected options; do
        # shellcheck disable=SC2086 # It is a list of options.
        refuses 2 "$expected" --data absent.csv $options
    done <<'EOF'
--mode takes theta, s, smu or rppi|--mode xi
--box needs --mode s or smu or rppi|--box 60
--distance and --redshift need --mode|--distance r
needs --max or --edges|--mode s
cannot start at 0|--mode s --max 10
need --mode theta|--mode s --min 1 --max 10 --unit deg
past half the box: its side along y is 19|--mode s --min 1 --max 10 --box 30,19,30
pi reaches 16|--mode rppi --min 1 --max 10 --box 30 --pi-max 16
one side, or three|--mode s --min 1 --max 10 --box 30,30
--box must be above 0|--mode s --min 1 --max 10 --box 0
in a periodic box, --los|--mode smu --min 1 --max 10 --box 30 --los midpoint
needs a line of sight|--mode smu --min 1 --max 10
needs --pi-max or --edges2|--mode rppi --min 1 --max 10 --box 30
--mu-bins needs --mode smu|--mode rppi --min 1 --max 10 --box 30 --pi-max 5 --mu-bins 4
--wp needs --mode rppi|--mode smu --min 1 --max 10 --box 30 --wp wp.csv
the limit is 1000000|--mode smu --min 1 --max 10 --box 30 --bins 10000 --mu-bins 10000
times 100 regions is past|--mode smu --min 1 --max 10 --box 30 --bins 1000 --jackknife 100
covariance of 20000 bins|--mode smu --min 1 --max 10 --box 30 --bins 200 --jackknife 8 --covariance c.csv
even numbers|--mode smu --min 1 --max 10 --box 30 --multipoles l.csv --ells 0,1
need --randoms or --box|--mode smu --min 1 --max 10 --distance r --multipoles l.csv
needs --jackknife|--mode smu --min 1 --max 10 --box 30 --multipoles-covariance c.csv
already an input or an output|--mode smu --min 1 --max 10 --box 30 --multipoles l.csv -o l.csv
a jackknife needs --randoms|--mode s --min 1 --max 10 --box 30 --regions patch
regions on the sky|--mode s --min 1 --max 10 --box 30 --jackknife 8 --save-regions r.json
--redshift needs --cosmology|--mode s --min 1 --max 10 --redshift z
--cosmology needs --redshift|--mode s --min 1 --max 10 --cosmology omega_m=0.3
--cosmology needs omega_m|--mode s --min 1 --max 10 --redshift z --cosmology h=0.7
once each|--mode s --min 1 --max 10 --redshift z --cosmology omega_m=0.3,H0=70
--cosmology: |--mode s --min 1 --max 10 --redshift z --cosmology omega_m=0.3,h=70
EOF
    printf '0\n0.5\n' >half.txt
    refuses 2 "mu" --data absent.csv --mode smu --min 1 --max 10 --box 30 --edges2 half.txt --plot l.svg
}

@test "the plot has a mark for each bin of xi, of wp and of each multipole" {
    tpacf --data box.csv --mode s --box 60 --min 2 --max 20 --plot xi.svg >table.csv
    tpacf "${periodic[@]}" --plot wp.svg >table.csv
    tpacf "${survey[@]}" --ells 0,2 --plot poles.svg >table.csv
    same "$(grep -o '<circle\|<polygon' xi.svg | wc -l)" 5
    same "$(grep -o '<circle\|<polygon' wp.svg | wc -l)" 4
    same "$(grep -o '<circle\|<polygon' poles.svg | wc -l)" 8
    grep -q '>wp(rp)<' wp.svg
    grep -q ' = 2<' poles.svg
}
