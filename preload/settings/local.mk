text_sources = \
	preload/base/message.c preload/base/message.h \
	preload/base/quiet_write.c preload/base/quiet_write.h \
	preload/base/text.c preload/base/text.h

settings_sources = \
	preload/settings/encoding.c preload/settings/encoding.h \
	preload/settings/file.c preload/settings/file.h \
	preload/settings/glob.c preload/settings/glob.h \
	preload/settings/pool.c preload/settings/pool.h \
	preload/settings/process.c preload/settings/process.h \
	preload/settings/rule_list.c preload/settings/rule_list.h \
	preload/settings/rule_parser.c preload/settings/rule_parser.h \
	preload/settings/rules.c preload/settings/rules.h \
	preload/settings/settings.c preload/settings/settings.h \
	preload/settings/span.c preload/settings/span.h

include preload/site/rust.mk

shim_sources += $(text_sources) $(settings_sources)
