shim_sources += \
	preload/learn/learner.c preload/learn/learner.h \
	preload/learn/lesson.c preload/learn/lesson.h \
	preload/learn/lifetimes.c preload/learn/lifetimes.h \
	preload/learn/survey.c preload/learn/survey.h
