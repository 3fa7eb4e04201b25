#!/usr/bin/env bats
# The Python module, whose tests are in python/.

# shellcheck source=tests/util/tpacf/common.bash
source "$SOURCE_DIR/tests/util/tpacf/common.bash"

# check FILE: with Debian's Python, for which ./dev installs NumPy and the rest.
check() {
    /usr/bin/python3 -c 'import sys, importlib.util as u; sys.exit(not all(map(u.find_spec,
        ["astropy", "matplotlib", "pandas", "pytest"])))' ||
        skip "needs astropy, matplotlib, pandas and pytest"
    export MPLBACKEND=agg MPLCONFIGDIR=$BATS_TEST_TMPDIR
    PYTHONPATH=$BUILD_DIR/python PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 bounded /usr/bin/python3 -B \
        -m pytest -q -p no:cacheprovider --basetemp "$BATS_TEST_TMPDIR/pytest" \
        "$SOURCE_DIR/tests/util/tpacf/python/$1"
}

@test "catalogues" {
    check test_catalog.py
}

@test "counts" {
    check test_count.py
}

@test "correlation functions" {
    check test_correlate.py
}

@test "results are saved, loaded and plotted" {
    check test_results.py
}

@test "offloading" {
    check test_offload.py
}

@test "the command in three dimensions agrees with the module" {
    check test_command.py
}

@test "counts and xi equal pycorr's" {
    need_data pycorr
    PYCORR=$data check pycorr_reference.py
}
