# What the tests of whole programs share.

bats_require_minimum_version 1.5.0
# shellcheck source=launch.bash
source "$SOURCE_DIR/tests/mpi/launch.bash"

# Finding the provider is softhfi's job. Other tests share the CPUs, so ranks neither bind nor spin.
unset FI_PROVIDER_PATH
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1
# A launcher that ends removes a directory in which another may be about to make its own.
export OMPI_MCA_orte_tmpdir_base=$BATS_RUN_TMPDIR PRTE_MCA_prte_tmpdir_base=$BATS_RUN_TMPDIR

# The filter that chose a test is not for the Criterion programs that it runs.
unset SOFTHFI_TEST_NAME

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

need_namespaces() {
    ((EUID == 0)) || skip "only root can make network namespaces"
    unshare --net --pid --fork --mount-proc true || skip "namespaces are forbidden here"
}

# need_conda NAME: sets $conda to one of the conda-forge builds that ./dev check installs.
need_conda() {
    conda=${SOFTHFI_CONDA_ROOT:-}/conda-$1
    [[ -e $conda/lib/libfabric.so.1 ]] || skip "conda-$1 is not installed; ./dev check does that"
}

mpirun_options=()

# use_launcher ompi4|ompi5|mpich|impi: sets $mpirun.
# shellcheck disable=SC2034 # the tests read it
use_launcher() {
    if [[ $1 == ompi4 ]]; then
        need mpirun.openmpi
        mpirun=mpirun.openmpi
    else
        need_conda "$1"
        mpirun=$conda/bin/mpiexec
    fi
}

# use_mpi ompi4|ompi5|mpich: also sets $checked to the checked program, built for that MPI.
use_mpi() {
    use_launcher "$1"
    checked=$BUILD_DIR/tests/mpi/checked
    [[ $1 == ompi4 ]] || checked=$BATS_FILE_TMPDIR/checked-$1
    [[ -e $checked ]] || build_checked "$conda/include"
}

# build_checked HEADERS: builds $checked for the MPI in $conda.
build_checked() {
    c++ -std=c++20 -O1 -pthread -include "$BUILD_DIR/tests/mpi/all.cpp" \
        "$SOURCE_DIR/tests/mpi/check.cpp" -o "$checked" -I"$SOURCE_DIR" -I"$1" \
        -L"$conda/lib" -Wl,-rpath,"$conda/lib" -lmpi
}

bounded() {
    timeout -k 10 300 "$@" </dev/null
}

# counted [OPTION...] -- COMMAND...: a job whose counters go to stats.json.
counted() {
    bounded softhfi run --stats stats.json "$@"
}

# counters EXPRESSION: asserts a jq expression over the totals of the last counted job.
counters() {
    jq -en "input.totals | $1" stats.json >/dev/null && return
    echo "expected $1 in $(jq -c '.totals | map_values(select(. > 0))' stats.json)"
    return 1
}

# passes RANKS WORD...: the cases that the words choose all run and pass.
passes() {
    counted -- "$mpirun" "${mpirun_options[@]}" -n "$1" "$checked" "${@:2}" >passed
    same "$(<passed)" "$("$checked" --list "${@:2}" | sed 's/^/ok /')"
    counters '.peers_failed == 0'
}

# same ACTUAL EXPECTED: two empty strings fail, since two commands that both broke would give them.
same() {
    [[ $1 == "$2" && -n $2 ]] && return
    printf 'expected: %s\n     got: %s\n' "${2:-(nothing, for which there is \`empty\`)}" "$1"
    return 1
}

# empty TEXT
empty() {
    [[ -z $1 ]] && return
    printf 'expected nothing, but got: %s\n' "$1"
    return 1
}

# has TEXT PART: the part may not be empty.
has() {
    [[ $1 == *"$2"* && -n $2 ]] && return
    printf 'expected to find: %s\nin: %s\n' "$2" "$1"
    return 1
}

# eventually COMMAND...: tries it for up to a minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.05
    done
}

# thermodynamics LOG: the rows that LAMMPS has printed.
thermodynamics() {
    sed -n '/^ *Step /,/^Loop time/p' "$1" | grep -E '^ *[0-9]'
}

# hpcc_passed RANKS
hpcc_passed() {
    run -1 grep FAILED hpccoutf.txt
    grep -x Success=1 hpccoutf.txt
    same "$(grep -cE '^MPIRandomAccess(_LCG)?_Errors=0$' hpccoutf.txt)" 2 # Success allows some
    grep -x "CommWorldProcs=$1" hpccoutf.txt
}

# hpcc_verifies LAUNCHER...: HPC Challenge, whose grid needs 4 ranks, passes all its own checks.
hpcc_verifies() {
    need hpcc
    cp "$SOURCE_DIR/tests/mpi/hpccinf.txt" .
    "$@" hpcc
    hpcc_passed 4
    counters '.tiny_sent > 0 and .eager_sent > 0 and .rendezvous_sent > 0 and .peers_failed == 0'
}
