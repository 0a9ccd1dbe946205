# The contexts themselves, which the shim links too.
context_sources = \
	src/aset.c src/aset.h \
	src/bins.h \
	src/bump.c src/bump.h \
	src/chunk.h \
	src/compiler.h \
	src/context.c src/context.h \
	src/generation.c src/generation.h \
	src/slab.c src/slab.h

# The public interface over them.
library_sources = \
	src/alloc.c \
	src/dedicated.c src/dedicated.h \
	src/tree.c
