shim_sources += \
	preload/base/message.c preload/base/message.h \
	preload/base/quiet_write.c preload/base/quiet_write.h \
	preload/base/text.c preload/base/text.h
