# Listed apart so that the tests can link them without the rest of the shim.
elf_sources = \
	preload/site/bytes.h \
	preload/site/cfi.c preload/site/cfi.h \
	preload/site/demangle.c preload/site/demangle.h \
	preload/site/eh_frame.c preload/site/eh_frame.h \
	preload/site/elf_symbols.c preload/site/elf_symbols.h \
	preload/site/frame.h \
	preload/site/image.c preload/site/image.h \
	preload/site/link_maps.c preload/site/link_maps.h \
	preload/site/loader.c preload/site/loader.h \
	preload/site/mangled.c preload/site/mangled.h \
	preload/site/module.c preload/site/module.h \
	preload/site/module_file.c preload/site/module_file.h \
	preload/site/module_record.h \
	preload/site/plain_name.h \
	preload/site/program_headers.h \
	preload/site/punycode.c preload/site/punycode.h \
	preload/site/rust_v0.c preload/site/rust_v0.h \
	preload/site/symbols.c preload/site/symbols.h \
	preload/site/symbols_index.c preload/site/symbols_index.h \
	preload/site/symbols_spelling.c preload/site/symbols_spelling.h \
	preload/site/unwind.c preload/site/unwind.h

shim_sources += $(elf_sources) \
	preload/site/site_frames.h \
	preload/site/site_numbers.c preload/site/site_numbers.h \
	preload/site/site_tree.c preload/site/site_tree.h
