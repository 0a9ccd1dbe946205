#!/usr/bin/env bash
# The man pages format without a warning, and name every option, variable and function.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"
command -v man >/dev/null || skip 'man is missing'

# page FILE: its text, on lines too long to be broken.
page() {
    MANWIDTH=500 man --local-file "$top/man/$1"
}

# mentions WHAT TEXT, for each name on stdin
mentions() {
    local names name
    mapfile -t names
    ((${#names[@]})) || fail "found no names for $1"
    for name in "${names[@]}"; do
        grep -qE -- "(^|[^[:alnum:]_-])$name(\$|[^[:alnum:]_-])" <<<"$2" || fail "$1 lacks $name"
    done
}

options_of() {
    "$top/scripts/mcxt" "$@" --help | grep -E '^  -' | grep -oE -- '(^  |, )--?[a-z-]+' | tr -d ' ,'
}

for file in "$top"/man/*.[0-9]; do
    same "warnings from $file" '' \
        "$(LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings=w --local-file "$file" 2>&1 >/dev/null)"
done

# An option must be in its action's section, or in one that the actions share.
text=$(page mcxt.1)
options_of | mentions 'mcxt(1)' "$text"
for action in $("$top/scripts/mcxt" --help | grep -om1 '{.*}' | tr '{,}' '   '); do
    sections=$(awk -v wanted="^($action|DESCRIPTION|Services)\$" \
        '/^(   )?[^ ]/ { is_in = $1 ~ wanted } is_in' <<<"$text")
    options_of "$action" | mentions "mcxt(1), for $action," "$sections"
done
grep -oE -- '--[a-z-]+' <<<"$text" | sort -u | mentions 'the command' \
    "$(options_of && for action in run compare stats tune; do options_of $action; done)"

grep -oE '= PREFIX "[A-Z_]+"' "$top/preload/place/settings.c" | sed 's/.* "/MCXT_/; s/"//' |
    mentions 'libmcxtshim(7)' "$(page libmcxtshim.7)"

grep -oE '\b(mcxt|MCXT)_[A-Za-z_]+' "$top/include/mcxt.h" | grep -vxE 'MCXT_(H|PRINTF_LIKE)' |
    sort -u | mentions 'mcxt(3)' "$(page mcxt.3)"

page mcxt.3 | sed -n '/^EXAMPLES/,/^SEE ALSO/{/^[A-Z]/!p}' >"$scratch/example.c"
compile -Wall -Werror -I"$top/include" -o "$scratch/example" "$scratch/example.c" -L.libs -lmcxt
same 'the example in mcxt(3)' '1 chunk' "$(LD_LIBRARY_PATH=.libs "$scratch/example")"
