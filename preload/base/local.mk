# The parts that tests link without the rest of the shim have variables of their own.
text_sources = \
	preload/base/message.c preload/base/message.h \
	preload/base/quiet_write.c preload/base/quiet_write.h \
	preload/base/text.c preload/base/text.h

file_sources = \
	preload/base/file.c preload/base/file.h \
	preload/base/slice.c preload/base/slice.h

shim_sources += $(text_sources) \
	preload/base/address_set.c preload/base/address_set.h \
	preload/base/gate.c preload/base/gate.h \
	preload/base/glibc.h \
	preload/base/lock.c preload/base/lock.h \
	preload/base/os.c preload/base/os.h \
	preload/base/ring.h
