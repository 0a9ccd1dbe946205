# Listed apart so that the tests can link them without the rest of the shim.
settings_sources = $(file_sources) \
	preload/place/encoding.c preload/place/encoding.h \
	preload/place/glob.c preload/place/glob.h \
	preload/place/page_settings.c preload/place/page_settings.h \
	preload/place/pool.c preload/place/pool.h \
	preload/place/program.c preload/place/program.h \
	preload/place/rule_list.c preload/place/rule_list.h \
	preload/place/rule_parser.c preload/place/rule_parser.h \
	preload/place/rules.c preload/place/rules.h \
	preload/place/settings.c preload/place/settings.h

shim_sources += $(settings_sources) \
	preload/place/auto.c preload/place/auto.h \
	preload/place/placement.c preload/place/placement.h
