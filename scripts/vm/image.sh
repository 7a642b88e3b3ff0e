#!/usr/bin/env bash
# Usage: image.sh ARCH KERNEL_PACKAGE DIR
# Makes what a virtual machine boots from, out of this machine's Debian release: DIR/root and its
# image DIR/root.img, and DIR/KERNEL_PACKAGE/{vmlinuz,initrd}. What is there already is kept.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$(realpath "$(dirname "$0")")
arch=$1 kernel_package=$2 dir=$(realpath -m "$3")
root=$dir/root

# apt for an empty machine of that architecture, with state of its own.
guest_apt() {
    "$1" -qq -o APT::Architecture="$arch" -o APT::Architectures::="$arch" -o Dir::Cache="$dir/apt" \
        -o Dir::State="$dir/apt" -o Dir::State::status=/dev/null -o Debug::NoLocking=true \
        -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

update_lists() {
    mkdir -p "$dir"/apt/{lists,archives}/partial
    guest_apt apt-get update
}

# The packages are only unpacked, which needs neither root nor their architecture.
unpack_root() {
    local name package packages
    read -ra packages -d '' < <(grep -v '^#' "$here/packages.txt") || true
    rm -rf "$root" "$dir"/apt/archives/*.deb
    guest_apt apt-get install -y --download-only --no-install-recommends '?essential' "${packages[@]}"
    # Only for Docker's seccomp and AppArmor profiles, so without what it depends on.
    (cd "$dir/apt/archives" && guest_apt apt-get download golang-github-docker-docker-dev)
    for name in bin sbin lib lib64; do
        mkdir -p "$root/usr/$name"
        ln -s "usr/$name" "$root/$name"
    done
    for package in "$dir"/apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink \
            --no-same-owner --exclude=./usr/share/{doc,info,locale,man}
        rm "$package"
    done
}

# The part of the packages' scripts that the tests depend on.
configure_root() {
    local link
    cd "$root"
    mkdir -p home/user mnt proc run sys
    cp usr/share/base-passwd/passwd.master etc/passwd
    cp usr/share/base-passwd/group.master etc/group
    cp usr/share/libc-bin/nsswitch.conf etc/
    echo user:x:1000:1000::/home/user:/bin/bash >>etc/passwd
    echo user:x:1000: >>etc/group
    echo '127.0.0.1 localhost guest' >etc/hosts
    touch etc/resolv.conf
    cat usr/share/ca-certificates/mozilla/*.crt >etc/ssl/certs/ca-certificates.crt
    ln -s mawk usr/bin/awk
    ln -s gcc usr/bin/cc
    ln -s which.debianutils usr/bin/which
    /usr/bin/python3 -m compileall -q -s . -p / ./usr/lib/python3* >/dev/null || true
    # A cross linker would follow these out of the tree.
    find usr/lib/*-linux-gnu -maxdepth 1 -lname '/*' | while read -r link; do
        ln -sfr ".$(readlink "$link")" "$link"
    done
}

# The initial file system only loads the disk's drivers, mounts the two disks and starts guest.sh.
make_kernel() {
    local work=$dir/kernel.new package module
    package=$(guest_apt apt-cache depends "$kernel_package" |
        awk '$1 == "Depends:" && $2 ~ /^linux-image/ { print $2 }')
    rm -rf "$work"
    mkdir -p "$work"/{initramfs/{dev,new},result,usr/lib}
    cd "$work"
    ln -s usr/lib lib
    guest_apt apt-get download "${package:-$kernel_package}"
    dpkg-deb --fsys-tarfile ./*.deb | tar -x --keep-directory-symlink --no-same-owner
    depmod -b . "$(ls lib/modules)"
    cp "$root/bin/busybox" initramfs/
    {
        echo '#!/busybox sh'
        modprobe -d . -S "$(ls lib/modules)" -a --show-depends virtio_pci virtio_blk crc32c ext4 |
            awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
            xz -dcf "$module" >"initramfs/$(basename "$module" .xz)"
            # A driver that needs a feature of the CPU refuses to load.
            echo "/busybox insmod /$(basename "$module" .xz) 2>&-"
        done
        echo '/busybox mount -t devtmpfs dev /dev'
        echo '/busybox mount -t ext4 /dev/vda /new'
        echo '/busybox mount -t ext4 /dev/vdb /new/mnt'
        echo 'exec /busybox switch_root /new /mnt/box/scripts/vm/guest.sh'
    } >initramfs/init
    chmod +x initramfs/init
    (cd initramfs && find . | cpio -o -H newc -R 0:0 --quiet) >result/initrd
    cp boot/vmlinuz-* result/vmlinuz
    mv result "$dir/$kernel_package"
    rm -rf "$work"
}

if ! cmp -s "$here/packages.txt" "$dir/packages.done"; then
    echo "dev: making a root file system for $arch" >&2
    update_lists
    unpack_root
    (configure_root)
    rm -f "$dir/root.img"
    # In the namespace, the user's files belong to root.
    unshare --map-root-user mke2fs -q -t ext4 -d "$root" "$dir/root.img" 6G >/dev/null
    cp "$here/packages.txt" "$dir/packages.done"
fi
if [[ ! -d $dir/$kernel_package ]]; then
    echo "dev: unpacking $kernel_package" >&2
    update_lists
    make_kernel
fi
