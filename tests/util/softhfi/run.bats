#!/usr/bin/env bats
# softhfi run, with small commands in place of MPI.
# shellcheck disable=SC2016 # those commands expand their own variables

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

key_under() {
    env "$@" softhfi run -- printenv FI_SOFTHFI_JOB_KEY
}

# A command that writes what an endpoint would: endpoint PID TINY_SENT.
endpoint='endpoint() {
    printf "{\"version\":1,\"pid\":%s,\"counters\":{\"tiny_sent\":%s}}\n" "$@" >>"$FI_SOFTHFI_STATS"
};'

@test "the command's words arrive as they are" {
    local words=('' 'a b' '[1,2]' --help -- --stats '$HOME' '*')
    run -0 softhfi run -- printf '<%s>' "${words[@]}"
    same "$output" "$(printf '<%s>' "${words[@]}")"
}

@test "the exit status and standard input pass through" {
    run -7 softhfi run -- sh -c 'read status; exit $status' <<<7
    run -7 softhfi run --stats stats.json -- sh -c 'read status; exit $status' <<<7
}

@test "a command that cannot be run gives a shell's status" {
    touch plain
    run -126 softhfi run -- ./plain
    has "$output" "cannot run ./plain: Permission denied"
    run -127 softhfi run --stats stats.json -- ./absent
    has "$output" "cannot run ./absent: No such file"
}

@test "death by a signal is passed on as death by that signal" {
    for options in '' '--stats stats.json'; do
        # shellcheck disable=SC2086 # none or two words
        run -0 --separate-stderr perl -e 'system @ARGV; print $? & 127' \
            softhfi run $options -- sh -c 'kill -USR1 $$'
        same "$output" "$(kill -l USR1)"
    done
}

@test "signals sent to softhfi reach the command, and the counters are still written" {
    softhfi run --stats stats.json -- bash -c "$endpoint"'
        trap "touch heard" USR2; trap "endpoint 1 5; exit 9" TERM
        touch ready; for _ in {1..1200}; do sleep 0.05; done' 3>&- &
    eventually test -e ready
    kill -USR2 $!
    eventually test -e heard
    kill -TERM $!
    wait $! || same $? 9
    counters '.tiny_sent == 5'
}

@test "the command does not outlive a softhfi that is killed" {
    softhfi run --stats stats.json -- bash -c '
        trap "touch ended; exit" TERM; touch ready; for _ in {1..1200}; do sleep 0.05; done' 3>&- &
    eventually test -e ready
    kill -KILL $!
    eventually test -e ended
}

@test "the command inherits the caller's signal mask, and what it ignores" {
    local signals=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    local caller=(env --ignore-signal=CHLD --ignore-signal=HUP --block-signal=USR1)
    run -125 --separate-stderr "${caller[@]}" softhfi run --stats stats.json -- "${signals[@]}"
    same "$output" "$("${caller[@]}" "${signals[@]}")"
}

@test "--stats sums the endpoints exactly, wherever the ranks work" {
    echo stale >'a "b".json'
    softhfi run --stats 'a "b".json' -- \
        sh -c "$endpoint cd /; endpoint 10 9007199254740993; endpoint 11 2"
    grep -F '"tiny_sent": 9007199254740995' 'a "b".json'
    same "$(jq -c '[.version, .endpoints[].pid]' 'a "b".json')" '[1,10,11]'
    same "$(ls)" 'a "b".json'
}

@test "--stats fails if no rank used SoftHFI" {
    run -125 softhfi run --stats stats.json -- true
    has "$output" "no rank used SoftHFI"
    same "$(jq -c .endpoints stats.json)" '[]'
}

@test "--stats fails if the ranks opened endpoints but SoftHFI carried nothing" {
    run -125 softhfi run --stats stats.json -- sh -c "$endpoint endpoint 10 0; endpoint 11 0"
    has "$output" "SoftHFI carried nothing"
    same "$(jq -c '[.endpoints[].pid]' stats.json)" '[10,11]'
}

@test "--stats keeps a file that it cannot understand, and names the line" {
    for line in '{"version":1,"coun' '[]' '{"version":2,"counters":{}}' \
        '{"version":1,"counters":{"yields":-1}}'; do
        run -125 softhfi run --stats stats.json -- \
            sh -c "$endpoint"' endpoint 1 5; echo "$0" >>"$FI_SOFTHFI_STATS"' "$line"
        has "$output" "stats.json:2: not an endpoint's counters"
        same "$(tail -n 1 stats.json)" "$line"
    done
}

@test "--stats refuses a place that cannot work before it starts the job" {
    for file in absent/stats.json . /dev/null /dev/stdout ''; do
        run -125 softhfi run --stats "$file" -- touch started
        has "$output" "--stats $file: "
    done
    PMI_SIZE=2 run -125 softhfi run --stats stats.json -- touch started
    has "$output" "put softhfi run before the launcher"
    [[ ! -e started ]]
}

@test "--wire overrides FI_SOFTHFI_WIRE, and is checked" {
    export FI_SOFTHFI_WIRE=auto
    same "$(softhfi run -- printenv FI_SOFTHFI_WIRE)" auto
    same "$(softhfi run --wire shm -- printenv FI_SOFTHFI_WIRE)" shm
    run -2 softhfi run --wire pigeon -- true
    has "$output" "--wire: expected auto"
}

@test "other choices of transport are overridden, and other providers' directories kept" {
    OMPI_MCA_pml=ucx FI_PROVIDER=tcp FI_PROVIDER_PATH=/elsewhere run -0 \
        softhfi run -- softhfi run -- printenv OMPI_MCA_pml FI_PROVIDER FI_PROVIDER_PATH
    same "${lines[*]}" "cm,cm softhfi $BUILD_DIR/prov/.libs:/elsewhere"
}

@test "the user's preloads are kept before ours, and a program with AddressSanitizer starts" {
    LD_PRELOAD=libm.so.6 run -0 softhfi run -- softhfi run -- printenv LD_PRELOAD
    same "$output" "libm.so.6:$BUILD_DIR/prov/.libs/libsofthfi-mpi.so"
    cc -fsanitize=address -x c - -o sanitized <<<'int main(void) { return 7; }'
    run -7 softhfi run -- ./sanitized
}

@test "the limit on descriptors is raised as far as is useful and allowed, and never lowered" {
    limit_under() { prlimit --nofile="$1" softhfi run -- sh -c 'ulimit -Sn'; }
    local hard
    hard=$(ulimit -Hn)
    same "$(limit_under 256:900)" 900
    same "$(limit_under "256:$hard")" $((hard < 32768 ? hard : 32768))
    same "$(limit_under "$hard:$hard")" "$hard"
}

@test "--print-env gives a shell exactly what a command would get" {
    export FI_SOFTHFI_JOB_KEY=$'it\'s $(touch run) `odd` "text"\\\nin two lines'
    local settings='env -u _ -u SHLVL | sort'
    same "$(sh -c "$(softhfi run --wire shm --print-env); $settings")" \
        "$(softhfi run --wire shm -- sh -c "$settings")"
    [[ ! -e run ]]
    run -125 sh -c 'softhfi run --print-env >/dev/full'
}

@test "srun is told to export our variables when it would export none, or only a list" {
    local limit list name
    for limit in SLURM_EXPORT_ENV SRUN_EXPORT_ENV; do
        list=$(env $limit=NONE softhfi run -- printenv $limit)
        for name in FI_SOFTHFI_IFACE $(softhfi run --print-env | grep -oP '^export \K\w+'); do
            has ",$list," ",$name,"
        done
        [[ $list != *=* && $list != *NONE* ]]
        same "$(env $limit=A,B=1 softhfi run -- softhfi run -- printenv $limit)" "$list,A,B=1"
        same "$(env $limit=ALL,B=1 softhfi run -- printenv $limit)" ALL,B=1
        run -1 env -u $limit softhfi run -- printenv $limit
    done
}

@test "each job gets a fresh key, unless it has one" {
    [[ $(key_under) =~ ^[0-9a-f]{32}$ ]]
    [[ $(key_under) != "$(key_under)" ]]
    same "$(key_under FI_SOFTHFI_JOB_KEY=mine)" mine
}

@test "the tasks of a Slurm step share a key, and a batch script's jobs do not" {
    local step=(SLURM_JOB_ID=41 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_ID=0) key
    key=$(key_under "${step[@]}" SLURM_PROCID=0)
    [[ $key =~ ^[0-9a-f]{32}$ ]]
    same "$(key_under "${step[@]}" SLURM_PROCID=1)" "$key"
    [[ $(key_under "${step[@]}" SLURM_STEP_ID=1) != "$key" ]]
    local script=(SLURM_JOB_ID=41 SLURM_NTASKS=2 SLURM_PROCID=0)
    [[ $(key_under "${script[@]}") != "$(key_under "${script[@]}")" ]]
}

@test "ranks of an unknown launcher agree on having no key" {
    empty "$(key_under PMI_SIZE=2 PMI_RANK=1)"
}
