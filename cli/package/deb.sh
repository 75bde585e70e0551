#!/usr/bin/env bash
# Usage: deb.sh FOLDER VERSION OUTPUT. Packs what is installed under FOLDER/debian/alloctrace.
set -euo pipefail
umask 022

folder=$1 version=$2 output=$3
root=$folder/debian/alloctrace

strip "$root/usr/bin/alloctrace"
gzip -9n "$root"/usr/share/man/*/*
install -D -m 644 README "$root/usr/share/doc/alloctrace/README"
echo 'alloctrace is under the GNU GPL, version 3 or later: /usr/share/common-licenses/GPL-3' \
    >"$root/usr/share/doc/alloctrace/copyright"

# dpkg-shlibdeps works only inside a source package, however empty.
: >"$folder/debian/control"
mkdir "$root/DEBIAN"
depends=$(cd "$folder" && dpkg-shlibdeps -O debian/alloctrace/usr/bin/alloctrace)

cat >"$root/DEBIAN/control" <<CONTROL
Package: alloctrace
Version: $version
Architecture: amd64
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -ks "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Suggests: sqlite3, libc6-dbg
Section: devel
Priority: optional
Description: heap profiler that attaches to running processes
 alloctrace records each allocation of a process, with its stack, into an
 SQLite file, and shows it in a terminal browser, in reports and through SQL.
CONTROL

dpkg-deb --root-owner-group --build "$root" "$output"
