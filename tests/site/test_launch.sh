#!/bin/sh
# The main program is the same module however it was started.
set -eu

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp tests/site/describe_self "$folder/program"
cd "$folder"

expected=$("$folder/program")
case $expected in
"program "????????????????" print") ;;
*) echo "unexpected description: $expected" && exit 1 ;;
esac

expect_same() {
    actual=$("$@")
    [ "$actual" = "$expected" ] || { echo "$*: got '$actual', not '$expected'" && exit 1; }
}

printf '#!%s\n' "$folder/program" >script
printf '#!%s -option\n' "$folder/program" >script_with_option
chmod +x script script_with_option
loader=$(LC_ALL=C readelf -l program | sed -n 's/.*interpreter: \(.*\)]/\1/p')

expect_same ./program
expect_same env -i ./program
expect_same env PATH="$folder" program "$folder/program"
expect_same ./script argument
expect_same ./script_with_option
expect_same "$loader" ./program
expect_same env DELETE_SELF=1 ./program
