#!/bin/sh
# Installs acctrace from its tarball into /usr/local, or into the folder that is given.
set -eu
if [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "acctrace: $(uname -sm) is not supported yet: it runs only on Linux for x86-64" >&2
    exit 1
fi
prefix=$(realpath -m "${1:-/usr/local}")
cd "$(dirname "$0")"
if ! mkdir -p "$prefix" 2>/dev/null || [ ! -w "$prefix" ]; then
    echo "acctrace: cannot write to $prefix; use sudo, or name another folder" >&2
    exit 1
fi
# `install` replaces a file, so a daemon that is running does not stand in the way.
install -D -m 755 bin/acctrace "$prefix/bin/acctrace"
find lib share -type f | while read -r file; do
    install -D -m 644 "$file" "$prefix/$file"
done
sed -i "s|=/usr/bin/acctrace|=$prefix/bin/acctrace|" "$prefix/lib/systemd/system/acctrace.service"
config=/etc/acctrace/daemon.toml
if [ -w /etc ] && [ ! -e $config ]; then
    install -D -m 644 .$config $config
fi
echo "acctrace is in $prefix/bin; try 'sudo acctrace demo'"
