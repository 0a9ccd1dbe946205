context_sources = src/compiler.h
library_sources =
