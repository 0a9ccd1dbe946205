# shellcheck shell=bash
# Fetches Debian's other releases for scripts/check-platforms, from the mirror that apt uses here.
# Each function that fills a folder of the cache says why, and is false, if it cannot.

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# Unstable is tested to learn of changes early, which an old copy would defeat.
unstable_days=7

configured_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# Sets mirror.  apt knows which of its sources is Debian's only once it has their lists.
find_mirror() {
    mirror=
    if have apt-get && [[ -f $keyring ]]; then
        [[ -n $(configured_mirror) ]] || apt_get update || true
        mirror=$(configured_mirror)
    fi
    [[ -n $mirror ]] && return
    say "apt has no Debian mirror on this machine"
    return 1
}

# Usage: is_cached FOLDER SUITE
is_cached() {
    [[ -f $1/complete ]] &&
        [[ $2 != unstable || -n $(find "$1/complete" -mtime "-$unstable_days") ]]
}

# Usage: lock FOLDER
# Checkouts share the cache.  This keeps the others away from a folder until the shell ends.
lock() {
    local descriptor
    mkdir -p "${1%/*}" && exec {descriptor}>"$1.lock" && flock "$descriptor"
}

# Usage: unpack_package FOLDER SUITE PACKAGE
unpack_package() (
    local folder=$1 suite=$2 package=$3 apt=$1/apt
    lock "$folder" || return
    is_cached "$folder" "$suite" && return
    find_mirror || return

    say "unpacking $package of $suite into $folder"
    rm -rf "$folder" && mkdir -p "$apt" && cd "$apt" || return
    echo "deb [signed-by=$keyring] $mirror $suite main" >sources.list
    download_packages "$apt" -o Dir::Etc::sourcelist="$apt/sources.list" \
        -o Dir::Etc::sourceparts=- "$package" || return
    dpkg -x "$package"_*.deb "$folder" || return
    dpkg-deb --field "$package"_*.deb Version >"$folder/version"
    rm -rf "$apt" && touch "$folder/complete"
)

# Usage: bootstrap_root FOLDER SUITE
bootstrap_root() {
    local folder=$1 suite=$2
    is_cached "$folder" "$suite" && return
    find_mirror || return
    (install_packages roots) || return

    say "installing $suite into $folder"
    as_root rm -rf --one-file-system "$folder" &&
        quietly as_root unshare --mount debootstrap --variant=minbase --keyring="$keyring" \
            "$suite" "$folder" "$mirror" &&
        as_root touch "$folder/complete"
}

# Usage: share_apt_settings FOLDER
# The root uses this machine's mirror, so it needs the same way there and the same idea of how
# old a list may be.
share_apt_settings() {
    apt-config dump Acquire::http Acquire::https Acquire::Check-Valid-Until Acquire::Check-Date |
        as_root tee "$1/etc/apt/apt.conf.d/90host" >/dev/null
}
