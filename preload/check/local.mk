shim_sources += preload/check/check.c preload/check/check.h
