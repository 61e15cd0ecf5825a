#!/bin/sh
# Says in one line why pip did not install py-libp2p, given pip's log and the Python that it used.
log=$1
if "$2" -c 'import sys; sys.exit(sys.version_info < (3, 14))'; then
    why="it does not install on Python 3.14 or later"
elif grep -q 'gmp\.h' "$log"; then
    why="GMP's headers are missing (libgmp-dev on Debian)"
elif grep -q 'Python\.h' "$log"; then
    why="Python's headers are missing (python3-dev on Debian)"
elif grep -Eq 'Failed (building|to build)|Could not build' "$log"; then
    why="building it needs a working C compiler"
else
    why="pip could not install it"
fi
echo "No py-libp2p, so peers will link over TLS: $why; see $log"
