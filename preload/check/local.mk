shim_sources += \
	preload/check/check.c \
	preload/check/check.h \
	preload/check/fault.c \
	preload/check/fault.h \
	preload/check/guard.h \
	preload/check/quarantine.c \
	preload/check/quarantine.h \
	preload/check/site_cache.c \
	preload/check/site_cache.h \
	preload/check/verify.c \
	preload/check/verify.h
