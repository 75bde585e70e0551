#!/usr/bin/env bash
# Usage: deb.sh FOLDER VERSION OUTPUT. Packs what is installed under FOLDER/debian/alloctrace.
set -euo pipefail
umask 022

folder=$1 version=$2 output=$3
root=$folder/debian/alloctrace
documents=$root/usr/share/doc/alloctrace
maintainer="${DEBFULLNAME:-Local build} <${DEBEMAIL:-builder@alloctrace.invalid}>"
changed=$(date -Ru ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})

strip --remove-section=.comment --remove-section=.note "$root/usr/bin/alloctrace"
gzip -9n "$root"/usr/share/man/*/*
install -D -m 644 README "$documents/README"
install -D -m 644 cli/package/alloctrace-watch.default "$root/etc/default/alloctrace-watch"

cat >"$documents/copyright" <<COPYRIGHT
Copyright 2026 the alloctrace contributors.

alloctrace is under the GNU GPL, version 3 or later: /usr/share/common-licenses/GPL-3
COPYRIGHT

gzip -9n >"$documents/changelog.gz" <<CHANGELOG
alloctrace ($version) unstable; urgency=medium

  * Built from the source of alloctrace $version.

 -- $maintainer  $changed
CHANGELOG

# dpkg-shlibdeps works only inside a source package, however empty.
: >"$folder/debian/control"
mkdir "$root/DEBIAN"
depends=$(cd "$folder" && dpkg-shlibdeps -O debian/alloctrace/usr/bin/alloctrace)

cat >"$root/DEBIAN/control" <<CONTROL
Package: alloctrace
Version: $version
Architecture: amd64
Maintainer: $maintainer
Installed-Size: $(du -ks "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Suggests: sqlite3, libc6-dbg
Section: devel
Priority: optional
Description: heap profiler that attaches to running processes
 alloctrace records each allocation of a process, with its stack, into an
 SQLite file, and shows it in a terminal browser, in reports and through SQL.
CONTROL

# The service is never enabled or started here. One that runs is restarted by an upgrade, and
# stopped by a removal.
install -m 755 cli/package/postinst cli/package/prerm "$root/DEBIAN"
echo /etc/default/alloctrace-watch >"$root/DEBIAN/conffiles"
(cd "$root" && find . -name DEBIAN -prune -o -type f -printf '%P\0' | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)

dpkg-deb --root-owner-group --build "$root" "$output"
