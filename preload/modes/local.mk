# Listed apart so that the tests can link them without the rest of the shim.
report_sources = \
	preload/modes/report/formats.h \
	preload/modes/report/json_format.c \
	preload/modes/report/kernel.c preload/modes/report/kernel.h \
	preload/modes/report/path.c preload/modes/report/path.h \
	preload/modes/report/report.c preload/modes/report/report.h \
	preload/modes/report/stream.c preload/modes/report/stream.h \
	preload/modes/report/text_format.c

shim_sources += $(report_sources) \
	preload/modes/check/check.h \
	preload/modes/check/fault.c preload/modes/check/fault.h \
	preload/modes/check/guard.h \
	preload/modes/check/quarantine.c preload/modes/check/quarantine.h \
	preload/modes/check/verify.c preload/modes/check/verify.h \
	preload/modes/record/recorder.c preload/modes/record/recorder.h \
	preload/modes/record/recording_format.h \
	preload/modes/report/snapshot.c preload/modes/report/snapshot.h \
	preload/modes/report/tally.c preload/modes/report/tally.h \
	preload/modes/background/background.c preload/modes/background/background.h \
	preload/modes/watch/samples.c preload/modes/watch/samples.h \
	preload/modes/watch/watch.c preload/modes/watch/watch.h
