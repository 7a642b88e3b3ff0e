#!/bin/bash
# The virtual machine's first process. It runs the job of run.sh, and leaves its status on a disk.
set -e
trap 'busybox poweroff -f' EXIT
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
user='' capabilities='' place='' command=''
# shellcheck source=/dev/null
. /mnt/job

# As systemd would leave the machine.
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t securityfs securityfs /sys/kernel/security
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/{pts,shm}
mount -t devpts -o gid=5,mode=620,ptmxmode=000 devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount --make-rshared /
ulimit -Hn 524288
ulimit -Sn 1024
busybox hostname guest
ip link set lo up
ldconfig
chmod 1777 /tmp /var/tmp
chown 1000:1000 /home/user
stty -onlcr
echo 1 >/proc/sys/kernel/yama/ptrace_scope

# What Docker prepares for a container, with the address that the tests' own networks have.
prepare_container() {
    mkdir -p /run/bundle/{root,etc}
    mount --bind / /run/bundle/root
    cp /etc/{hosts,host.conf,nsswitch.conf,resolv.conf} /run/bundle/etc
    chown -R "$user" /run/bundle/etc
    ip netns add job
    ip -n job link set lo up
    ip -n job address add 192.0.2.1/24 dev lo
    ip netns exec job sysctl -q net.ipv4.ip_unprivileged_port_start=0
    # The profile is a template in Docker's source.
    # shellcheck disable=SC2016
    sed -E -e '1,/^const baseTemplate/d; /^`/d; /\{\{(range|if|end)/d' \
        -e 's|^\{\{.value.*|#include <tunables/global>|; s|\{\{.value.*|#include <abstractions/base>|' \
        -e 's/\{\{.Name\}\}/docker-default/; s/\{\{.DaemonProfile\}\}/unconfined/' \
        /usr/share/gocode/src/github.com/docker/docker/profiles/apparmor/template.go |
        apparmor_parser --skip-cache --add
}

echo "Linux $(uname -rm), Yama 1, user $user, place: $place"
cd /mnt/box
job=(env -i PATH=/usr/bin:/bin:/usr/sbin "HOME=$(getent passwd "$user" | cut -d: -f6)"
    PYTHONDONTWRITEBYTECODE=1 BOX_TEST_PATIENCE=5)
if [[ $place == container ]]; then
    job+=(BOX_TEST_BACKEND=traced-bare BOX_TEST_CONTAINER_ETC=/run/bundle/etc)
    prepare_container
    python3 scripts/vm/container.py "$user" "$capabilities" "${job[@]}" bash -c "$command" \
        >/run/bundle/config.json
    job=(crun run --bundle /run/bundle job)
else
    if [[ $place == restricted ]]; then
        apparmor_parser --skip-cache --add scripts/vm/no-mounts.profile
        job=(aa-exec --profile no-mounts -- "${job[@]}")
    fi
    job=(setpriv --reuid="$user" --regid="$user" --clear-groups "${job[@]}" bash -c "$command")
fi
"${job[@]}" </dev/null 2>&1 | cat
echo "${PIPESTATUS[0]}" >/dev/vdc
sync
