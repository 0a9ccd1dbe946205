# The contexts themselves, which the shim links too.
context_sources = \
	src/aset.c src/aset.h \
	src/assertion.h \
	src/bins.h \
	src/chunk.h \
	src/compiler.h \
	src/context.c src/context.h \
	src/generation.c src/generation.h \
	src/holes.h

# With the types that are only for a paged source (MCXT_PAGED), or only for a plain one.
paged_context_sources = $(context_sources) \
	src/batch.h \
	src/bump_packed.c src/bump_packed.h \
	src/slab_packed.c src/slab_packed.h
plain_context_sources = $(context_sources) \
	src/aset_plain.c src/aset_plain.h \
	src/blocks_plain.c src/blocks_plain.h \
	src/bump_plain.c src/bump_plain.h \
	src/context_plain.h \
	src/slab_plain.c src/slab_plain.h

# The public interface over them.
library_sources = \
	src/library/alloc.c \
	src/library/annotate.c src/library/annotate.h \
	src/library/buffer.c \
	src/library/create.c \
	src/library/dedicated.c src/library/dedicated.h \
	src/library/dump.c \
	src/library/fault.c src/library/fault.h \
	src/library/raw.c src/library/raw.h \
	src/library/release.c \
	src/library/source.c src/library/source.h \
	src/library/strings.c \
	src/library/tree.c src/library/tree.h \
	src/library/walk.c src/library/walk.h \
	src/library/wrapped.c src/library/wrapped.h

library_map = src/library/libmcxt.map
EXTRA_DIST += $(library_map)

# -version-info is CURRENT:REVISION:AGE: CONTRIBUTING.md says when each goes up.
# A failure handler may throw.  The library's calls to itself need not go through the PLT.
library_cflags = $(AM_CFLAGS) -fexceptions -fno-plt -fno-semantic-interposition
library_ldflags = -version-info 0:1:0 -rpath /nowhere \
	-Wl,--version-script=$(top_srcdir)/$(library_map) -Wl,-Bsymbolic-functions

libmcxt_la_SOURCES = $(plain_context_sources) $(library_sources)
libmcxt_la_CFLAGS = $(library_cflags)
libmcxt_la_LDFLAGS = $(library_ldflags)
EXTRA_libmcxt_la_DEPENDENCIES = $(library_map)

libmcxt_check_la_SOURCES = $(libmcxt_la_SOURCES)
libmcxt_check_la_CPPFLAGS = $(AM_CPPFLAGS) -DMCXT_CHECKING
libmcxt_check_la_CFLAGS = $(library_cflags)
libmcxt_check_la_LDFLAGS = $(library_ldflags)
EXTRA_libmcxt_check_la_DEPENDENCIES = $(library_map)

# Each archive is one object, in which only the public names are global, so that none of ours can
# clash with a program's.  DW.ref.* are the compiler's, and are shared between objects by design.
if WITH_STATIC
lib_LIBRARIES = libmcxt.a libmcxt-check.a
endif
libmcxt_a_SOURCES =
libmcxt_a_LIBADD = libmcxt.o
libmcxt_check_a_SOURCES =
libmcxt_check_a_LIBADD = libmcxt-check.o
CLEANFILES += libmcxt.o libmcxt-check.o

pic_object = $(dir $(1)).libs/$(notdir $(1:.lo=.o))

libmcxt.o: $(libmcxt_la_OBJECTS)
libmcxt-check.o: $(libmcxt_check_la_OBJECTS)
libmcxt.o libmcxt-check.o:
	$(AM_V_GEN)$(CC) $(CFLAGS) -fPIC $(PARTIAL_LINK_FLAGS) -o $@.all \
		$(foreach object,$^,$(call pic_object,$(object)))
	$(AM_V_at)$(OBJCOPY) --wildcard -G 'mcxt_*' -G 'DW.ref.*' $@.all $@ && rm $@.all

# It reads the memory that it has poisoned: see annotate.h.  This has to come after the user's flags.
src/libmcxt_check_la-%.lo src/library/libmcxt_check_la-%.lo: override CFLAGS += -fno-sanitize=address
