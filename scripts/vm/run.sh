#!/usr/bin/env bash
# Runs Box on Debian's own kernel under QEMU, with one emulated CPU and no network device.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
cd "$(dirname "$0")/../.."

usage() {
    cat >&2 <<'END'
Usage: ./dev vm [OPTION...] [ARG...]
Runs the demo in a virtual machine, and then pytest if there are ARGs for it.
  --arch ARCH       amd64 or arm64; by default this machine's
  --kernel PACKAGE  by default linux-image-cloud-ARCH
  --container       use the traced back end under crun, with Docker's default seccomp and AppArmor
                    profiles
  --cap-drop        give that container no capability, instead of Docker's default ones
  --restricted      have AppArmor allow a user namespace and refuse its mounts, as Ubuntu 24.04 does
  --root            run as root, not as an ordinary user
  --command LINE    run this line of bash instead
END
    exit 2
}

if ! grep -qx ID=debian /etc/os-release; then
    echo "dev: the virtual machine is made from this machine's packages, so it needs Debian" >&2
    exit 1
fi
arch=$(dpkg --print-architecture) kernel='' user=1000 place=machine command=''
capabilities=default
while (($#)); do
    case $1 in
    --arch) arch=${2:-} && shift ;;
    --kernel) kernel=${2:-} && shift ;;
    --command) command=${2:-} && shift ;;
    --container) place=container ;;
    --restricted) place=restricted ;;
    --cap-drop) capabilities=none ;;
    --root) user=0 ;;
    --help | -h) usage ;;
    *) break ;;
    esac
    shift || usage
done
case $arch in
amd64) cpu=x86_64 console=ttyS0 machine=(-cpu qemu64) ;;
arm64) cpu=aarch64 console=ttyAMA0 machine=(-M virt -cpu cortex-a72) ;;
*) usage ;;
esac
dir=$PWD/build/vm/$arch
kernel=${kernel:-linux-image-cloud-$arch}
if [[ -z $command ]]; then
    command='examples/demo.sh build/box'
    (($# == 0)) || command+=" && python3 -m pytest -c tests/pytest.ini --timeout 900 ${*@Q}"
fi

# The guest's own libraries are the system root, and qemu-user runs the filter compiler.
cross_build() {
    cat >"$dir/cross.ini" <<END
[binaries]
c = '$cpu-linux-gnu-gcc'
cpp = '$cpu-linux-gnu-g++'
ar = '$cpu-linux-gnu-ar'
strip = '$cpu-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-$cpu', '-L', '$dir/root']
[built-in options]
$(for option in c{,pp}{,_link}_args; do echo "$option = ['--sysroot=$dir/root']"; done)
[properties]
sys_root = '$dir/root'
pkg_config_libdir = ['$dir/root/usr/lib/$cpu-linux-gnu/pkgconfig', '$dir/root/usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
END
    [[ -f $1/build.ninja ]] ||
        meson setup "$1" --cross-file "$dir/cross.ini" -Dwerror=true -Ddebug=false >/dev/null
    ninja --quiet -C "$1" -j "$(nproc)"
}

# The second disk holds the checkout, its build and the job.
pack_disk() {
    mkdir -p "$work/disk/box/build"
    git ls-files -z --cached --others --exclude-standard |
        tar --null -T - --ignore-failed-read -c | tar -x -C "$work/disk/box"
    tar -C "$1" --exclude='*.[ap]' --exclude='meson-*' --exclude=./{vm,'conda*',unpacked,lint} -c . |
        tar -x -C "$work/disk/box/build"
    # What `./dev test` has fetched, less the agents, which are large and for one architecture.
    tar --ignore-failed-read --exclude={@anthropic-ai,@openai} -c build/unpacked tests/node/node_modules |
        tar -x -C "$work/disk/box"
    declare -p user capabilities place command | sed 's/^declare -- //' >"$work/disk/job"
    unshare --map-root-user mke2fs -q -t ext4 -d "$work/disk" "$work/disk.img" 2G >/dev/null
}

scripts/vm/image.sh "$arch" "$kernel" "$dir"
build=build
if [[ $arch != "$(dpkg --print-architecture)" ]]; then
    build=build-$arch
    cross_build "$build"
fi
work=$(mktemp -d "$dir/run.XXXXXX")
trap 'rm -rf "$work"' EXIT
pack_disk "$build"
truncate -s 512 "$work/status"

# With the same addresses in every process, QEMU can keep the code that it has translated.
"qemu-system-$cpu" "${machine[@]}" -accel tcg -smp 1 -m 3G -nodefaults -nic none -display none \
    -no-reboot -serial stdio -kernel "$dir/$kernel/vmlinuz" -initrd "$dir/$kernel/initrd" \
    -append "console=$console loglevel=3 panic=-1 mitigations=off norandmaps" \
    -drive "file=$dir/root.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=$work/disk.img,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$work/status,format=raw,if=virtio" </dev/null
status=$(tr -d '\0' <"$work/status")
[[ -n $status ]] || echo "dev: the virtual machine stopped before its job ended" >&2
exit "${status:-1}"
