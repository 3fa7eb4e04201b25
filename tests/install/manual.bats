#!/usr/bin/env bats
# Every installed command and subcommand, as it describes itself and as the manual describes it.

# shellcheck source=tests/install/common.bash
source "$SOURCE_DIR/tests/install/common.bash"

# commands_from WORDS: that command and those below it, which its help lists.
commands_from() {
    local name
    echo "$1"
    for name in $($1 --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p'); do
        commands_from "$1 $name"
    done
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make -s -C "$BUILD_DIR" install DESTDIR="$PWD/staged"
    local bindir program
    bindir=$(find "$PWD/staged" -type f -name softhfi -printf %h)
    PATH=$bindir:$PATH
    for program in "$bindir"/*; do
        commands_from "${program##*/}"
    done >commands
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
    mapfile -t commands <commands
}

# The flags in a text, less the three that every command has.
flags_in() {
    grep -oP '(?<![\w-])(-[a-zA-Z]|--[a-z][a-z0-9-]*)(?![\w-])' |
        sed -E '/^(-h|--help|--version)$/d' | sort -u
}

# flags_of COMMAND: from its help, which its parser generates.
flags_of() {
    $1 --help | grep -oP '^  -\S+' | flags_in
}

synopsis() {
    sed -n '/^# SYNOPSIS/,/^# [^S]/p' "$1" | tr -d '*`'
}

# flags_on PAGE: those that it defines, in its synopsis, as a term, or at the head of a table's row.
flags_on() {
    {
        synopsis "$1"
        grep -B 1 '^: ' "$1" | grep '^`'
        grep -oP '^\| `[^|]*' "$1"
    } | flags_in
}

# commands_on PAGE: those that begin a line of its synopsis.
commands_on() {
    local command
    for command in "${commands[@]}"; do
        ! synopsis "$1" | grep -qE "^ *$command( |$)" || echo "$command"
    done
}

# lacking WHOLE PART: the lines of PART that WHOLE lacks, on one line.
lacking() {
    comm -13 <(sort -u <<<"$1") <(sort -u <<<"$2") | xargs
}

@test "commands and flags are found at every depth" {
    empty "$(lacking "$(<commands)" $'softhfi run\nsofthfi cxl model\nsofthfi sim\ntpacf mock')"
    same "$(flags_of 'tpacf steps' | xargs)" "--points --threads"
    same "$(flags_of 'softhfi cxl check' | xargs)" "--quick --seed --thorough --verbose"
}

# shellcheck disable=SC2086 # a command may be several words
@test "every command answers --help and --version" {
    local command version
    version=$(configured PACKAGE_VERSION)
    for command in "${commands[@]}"; do
        run -0 --separate-stderr $command --help
        has "$output" "$command"
        run -0 $command --version
        same "$command: $output" "$command: ${command%% *} $version"
    done
}

@test "the checkout's own commands answer --help and --version" {
    local command
    for command in dev fabtests/run; do
        has "$("$SOURCE_DIR/$command" --help)" "usage:"
        same "$("$SOURCE_DIR/$command" --version)" "$(softhfi --version)"
    done
}

@test "the manual has every command, and each of its flags on the same page" {
    local command page documented
    for command in "${commands[@]}"; do
        documented=''
        for page in "$SOURCE_DIR"/man/*.md; do
            ! synopsis "$page" | grep -qE "^ *$command( |$)" || documented+=$(flags_on "$page")$'\n'
        done
        same "$command: ${documented:+is in a synopsis}" "$command: is in a synopsis"
        same "$command: $(lacking "$documented" "$(flags_of "$command")")" "$command: "
    done
}

@test "a page defines only flags that its commands take" {
    local page command taken
    for page in "$SOURCE_DIR"/man/*.md; do
        [[ -n $(commands_on "$page") ]] || continue
        taken=$(commands_on "$page" | while read -r command; do flags_of "$command"; done)
        same "${page##*/}: $(lacking "$taken" "$(flags_on "$page")")" "${page##*/}: "
    done
}

@test "softhfi(1) describes exactly the subcommands that there are" {
    same "$(grep -oP '^`\Ksofthfi [a-z]+' "$SOURCE_DIR/man/softhfi.1.md" | sort -u)" \
        "$(grep -xE 'softhfi [a-z]+' commands | sort)"
}
