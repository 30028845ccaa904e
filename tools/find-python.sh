#!/bin/sh
# Print the first Python that is 3.12 or newer. A .python-version file would not do: a make that
# was started from an older pyenv Python inherits that one.
for python in "${PYTHON:-}" python3 python3.12 python3.13 python3.14 \
    "$(pyenv root 2>/dev/null)"/versions/3.1[2-9]*/bin/python \
    "$(uv python find '>=3.12' 2>/dev/null)"; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then
        echo "$python"
        exit 0
    fi
done
echo "blrcheck needs Python 3.12 or newer. Install one, or name it: make PYTHON=/path/to/python" >&2
exit 1
