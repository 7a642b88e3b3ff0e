#!/usr/bin/env bash
# Usage: build.sh BUILD_DIR OUTPUT_DIR
# Packs a finished build as a .deb, and prints its path.
set -euo pipefail
umask 022
here=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
output=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Only the AppArmor profile depends on the prefix that the build was configured with.
meson install -C "$build" --quiet --no-rebuild --strip --destdir "$work/installed" >&2
program=$(find installed -type f -path '*/bin/box')
root=debian/box
mkdir -p $root/DEBIAN
mv "${program%/bin/box}" $root/usr
sed 's|@LAUNCHER@|/usr/libexec/box/box-launcher|' "$here/../apparmor.in" \
    >$root/usr/share/box/apparmor/box-launcher
gzip -9n $root/usr/share/man/man1/box.1
# Debian's zsh looks here for what packages bring.
mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions

# dpkg-shlibdeps wants to be in a source package.
printf 'Source: box\n\nPackage: box\nArchitecture: any\n' >debian/control
depends=$(dpkg-shlibdeps -O $root/usr/bin/box $root/usr/libexec/box/box-gateway \
    $root/usr/libexec/box/box-mcp $root/usr/libexec/box/box-examiner $root/usr/libexec/box/box-verbs)
version=$("$build/box" --version)
version=${version##* }
architecture=$(dpkg --print-architecture)
maintainer=${DEBEMAIL:+${DEBFULLNAME:+$DEBFULLNAME }<$DEBEMAIL>}

control=$(<"$here/control.in")
control=${control/@VERSION@/"$version"}
control=${control/@ARCHITECTURE@/"$architecture"}
control=${control/@MAINTAINER@/"${maintainer:-unspecified}"}
control=${control/@SIZE@/"$(du -sk --apparent-size $root | cut -f 1)"}
echo "${control/@DEPENDS@/"${depends#*=}"}" >$root/DEBIAN/control
install -m 755 "$here/postinst" "$here/postrm" $root/DEBIAN/
install -m 644 "$here/triggers" $root/DEBIAN/
(cd $root && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$output/box_${version}_$architecture.deb
dpkg-deb --root-owner-group --build $root "$package" >/dev/null
echo "$package"
