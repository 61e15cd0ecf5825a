#!/bin/sh
# Installs py-libp2p into a virtual environment, or says in one line why it could not.
#
#     sh scripts/install-libp2p.sh .venv [options for pip]
#
# py-libp2p pins coincurve 21, which has no wheel for this Python. It builds only beside an older
# cffi and setuptools, and it downloads libsecp256k1 unless micromamba can provide that.
venv=$(cd "${1:?name a virtual environment}" && pwd) || exit
shift
log=$venv/libp2p.log

install() {
    if command -v micromamba > /dev/null; then
        micromamba create --quiet --yes --prefix "$venv/secp256k1" --channel conda-forge \
            'libsecp256k1>=0.6' pkg-config || return
        export COINCURVE_IGNORE_SYSTEM_LIB=OFF PATH="$venv/secp256k1/bin:$PATH"
        export PKG_CONFIG_PATH="$venv/secp256k1/lib/pkgconfig" LDFLAGS="-Wl,-rpath,$venv/secp256k1/lib"
    fi
    printf 'cffi<2\nsetuptools<77\n' > "$venv/coincurve-build.txt"
    "$venv/bin/pip" install --no-cache-dir --build-constraint "$venv/coincurve-build.txt" \
        coincurve==21.0.0 && "$venv/bin/pip" install "$@" 'libp2p>=0.8.1,<0.9'
}

install "$@" > "$log" 2>&1 && exit
if grep -q 'gmp\.h' "$log"; then
    why="GMP's headers are missing (libgmp-dev on Debian)"
elif grep -q 'ffi\.h' "$log"; then
    why="libffi's headers are missing (libffi-dev on Debian)"
elif grep -q 'Python\.h' "$log"; then
    why="Python's headers are missing (python3-dev on Debian)"
elif grep -Eq 'Failed (building|to build)|Could not build' "$log"; then
    why="building it needs a working C compiler, and the network"
else
    why="pip could not install it"
fi
echo "No py-libp2p, so peers will link over TLS: $why; see $log"
exit 1
