#!/bin/sh
# Keeps the one part of the output that is the same on every run.
exec grep -o '([0-9]* of [0-9]* found)'
