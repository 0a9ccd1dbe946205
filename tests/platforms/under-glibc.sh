#!/bin/sh
# Usage: under-glibc.sh FOLDER COMMAND...
#
# Runs a command, and all that it starts, on the glibc whose libraries are in FOLDER.  They are
# mounted over the machine's own in a private namespace, so nothing has to be linked again, and a
# test that clears its environment or names the loader still gets them.
set -eu

if [ "$1" != --inside-namespace ]; then
    # A user namespace would cost root its right to lock memory, which some cases need.
    [ "$(id -u)" = 0 ] && user= || user=--map-root-user
    exec unshare ${user:+"$user"} --mount "$0" --inside-namespace "$@"
fi

folder=$2
shift 2
own=$(dirname "$(realpath "$(ldd /bin/sh | awk '$1 == "libc.so.6" { print $3 }')")")

# No program can start while the loader and libc are of different releases, so one process makes
# all the mounts.
table=$(mktemp)
for file in "$folder"/*; do
    if [ -e "$own/${file##*/}" ]; then
        printf '%s\n' "$file" | sed 's/\\/\\134/g; s/ /\\040/g' | tr '\n' ' '
        echo "$own/${file##*/} none bind"
    fi
done >"$table"
mount --all --fstab "$table" || status=$?
rm "$table"
[ -z "${status-}" ] && exec "$@"
