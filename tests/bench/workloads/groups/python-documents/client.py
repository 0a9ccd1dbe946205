#!/usr/bin/python3
import load

load.drive_by_lines(has_unusual=False)
