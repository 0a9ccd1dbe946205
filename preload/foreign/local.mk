system_sources = preload/site/exports.c preload/site/exports.h \
	preload/foreign/system.c preload/foreign/system.h

shim_sources += $(system_sources) $(jemalloc_sources) preload/foreign/jemalloc.h \
	preload/foreign/extended_calls.h preload/foreign/foreign.c preload/foreign/foreign.h \
	preload/foreign/library_jemalloc.c preload/foreign/library_jemalloc.h

EXTRA_DIST += preload/foreign/assembly.inc preload/foreign/link-jemalloc \
	preload/foreign/detour_tls.py

if WITH_JEMALLOC
jemalloc_sources = preload/foreign/jemalloc.c preload/foreign/jemalloc_private.h \
	preload/foreign/jemalloc_pages.c preload/foreign/jemalloc_pages.h \
	preload/foreign/jemalloc_shard.c preload/foreign/jemalloc_shard.h \
	preload/foreign/jemalloc_stand_ins.c preload/foreign/call_on_stack.S
jemalloc_object = private-jemalloc.o
jemalloc_link_flag = -Wl,$(jemalloc_object)

# Behind -Wl, because libtool objects to an object that it did not compile.
shim_libadd += $(jemalloc_link_flag)
shim_deps += $(jemalloc_object)
CLEANFILES += $(jemalloc_object)

$(jemalloc_object): preload/foreign/link-jemalloc preload/foreign/detour_tls.py \
		$(JEMALLOC_ARCHIVE) Makefile
	$(AM_V_GEN)CC='$(CC)' OBJCOPY='$(OBJCOPY)' PYTHON='$(PYTHON)' \
		$(srcdir)/preload/foreign/link-jemalloc '$(JEMALLOC_ARCHIVE)' $@ $(JEMALLOC_TLS_MOVED)
else
jemalloc_sources = preload/foreign/jemalloc_absent.c
endif
