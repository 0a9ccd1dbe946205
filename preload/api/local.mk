shim_sources += \
	preload/api/allocate.c preload/api/allocate.h \
	preload/api/dlopen.S \
	preload/api/entry.c \
	preload/api/extensions.c \
	preload/api/fork.c preload/api/fork.h \
	preload/api/introspect.c \
	preload/api/lookup.c \
	preload/api/process.c preload/api/process.h \
	preload/api/release.c preload/api/release.h \
	preload/api/resize.c preload/api/resize.h \
	preload/api/unload.c

EXTRA_DIST += preload/api/by_name.list
shim_deps += preload/api/by_name.list
