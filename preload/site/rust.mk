elf_sources += \
	preload/site/plain_name.h \
	preload/site/punycode.c preload/site/punycode.h \
	preload/site/rust_v0.c preload/site/rust_v0.h
