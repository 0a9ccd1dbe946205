#!/bin/sh
# Usage: in-root.sh FOLDER COMMAND...
#
# Runs a command as in a container whose root is FOLDER, with a clean environment and this
# machine's network.  No mount or process outlives it.  Only root can do this.
set -eu

if [ "$1" != --inside-namespace ]; then
    exec unshare --mount --pid --kill-child "$0" --inside-namespace "$@"
fi

folder=$2
shift 2
mount --bind "$folder" "$folder"
cd "$folder"
mount -t proc proc proc
mount --rbind /sys sys
mount --rbind /dev dev
mount -t tmpfs tmpfs dev/shm
for file in /etc/hosts /etc/resolv.conf; do
    [ ! -e $file ] || cp --remove-destination $file etc
done

# Not chroot, under which the kernel refuses the user namespaces that some tests make.
pivot_root . mnt
PATH=/usr/sbin:/usr/bin:/sbin:/bin
umount --lazy /mnt
env -i --default-signal PATH=$PATH HOME=/root LANG=C.UTF-8 \
    ${http_proxy:+"http_proxy=$http_proxy"} "$@"
