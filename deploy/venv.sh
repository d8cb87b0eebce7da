# Sourced by ./shoal and tests/run, with $root set to the checkout.

# ensure_venv [EXTRA]: make $root/.venv hold this checkout and its pinned dependencies.
ensure_venv() {
    venv=$root/.venv
    target=.${1:+[$1]}
    stamp=$venv/installed${1:+-$1}
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    is_installed || install_once 9<"$root/pyproject.toml"
}

is_installed() {
    [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]
}

install_once() {
    flock 9 2>/dev/null || true  # A second terminal waits for the first one's install.
    is_installed && return
    [ -w "$root" ] || fail "Cannot write $venv. Use a clone in a folder of your own."
    echo "Installing Shoal's dependencies into $venv. This happens once." >&2
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        find_python
        "$python" -m venv --clear "$venv" >/dev/null ||
            fail "Cannot create $venv. On Debian or Ubuntu, install python3-venv."
    fi
    (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --use-pep517 --constraint constraints.txt --editable "$target" >&2) ||
        fail "pip could not install the dependencies. Mend what it reports, and try again."
    echo "$wanted" | tee "$venv/installed" >"$stamp"
}

find_python() {
    for python in ${PYTHON:-python3 python3.11 python3.12 python3.13 python3.14 python}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Shoal needs Python 3.11 or newer. Install it, or name it in PYTHON."
}

fail() {
    echo "Error: $1" >&2
    exit 1
}
