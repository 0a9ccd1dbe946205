# The case_* variables are from tests/dropin/local.mk.
shim_tests = tests/shim/memory tests/shim/frames tests/shim/fast_path \
	tests/shim/unloading tests/shim/frames_behind_calloc tests/shim/recent_calls
check_PROGRAMS += $(shim_tests) tests/shim/subject tests/shim/stripped
check_LTLIBRARIES += tests/shim/deep_frame.la tests/shim/shallow_frame.la
TESTS += $(shim_tests) tests/shim/placement.py tests/shim/linkage.sh
EXTRA_DIST += tests/shim/placement.py tests/shim/linkage.sh

tests_shim_memory_SOURCES = tests/shim/memory.c
tests_shim_memory_CFLAGS = $(case_cflags)
tests_shim_memory_LDFLAGS = $(case_ldflags)
tests_shim_memory_LDADD = $(case_library)

tests_shim_frames_SOURCES = tests/shim/frames.c
tests_shim_frames_CFLAGS = $(case_cflags)
tests_shim_frames_LDFLAGS = $(case_ldflags)
tests_shim_frames_LDADD = $(case_library)

tests_shim_frames_behind_calloc_SOURCES = tests/shim/frames.c
tests_shim_frames_behind_calloc_CFLAGS = $(case_cflags) -DWRAPS_CALLOC
tests_shim_frames_behind_calloc_LDFLAGS = $(case_ldflags)
tests_shim_frames_behind_calloc_LDADD = $(case_library)

tests_shim_fast_path_SOURCES = tests/shim/fast_path.c
tests_shim_fast_path_CFLAGS = $(case_cflags)
tests_shim_fast_path_LDFLAGS = $(case_ldflags)
tests_shim_fast_path_LDADD = $(case_library)

tests_shim_unloading_SOURCES = tests/shim/unloading.c
tests_shim_unloading_CFLAGS = $(case_cflags)
tests_shim_unloading_LDFLAGS = $(case_ldflags)
tests_shim_unloading_LDADD = $(case_library)

# As distributions build their programs.
shipped_cflags = $(case_cflags) -O2 -fomit-frame-pointer

tests_shim_recent_calls_SOURCES = tests/shim/recent_calls.c
tests_shim_recent_calls_CFLAGS = $(shipped_cflags)
tests_shim_recent_calls_LDFLAGS = $(case_ldflags)
tests_shim_recent_calls_LDADD = $(case_library)

tests_shim_subject_SOURCES = tests/shim/subject.c
tests_shim_subject_CFLAGS = $(shipped_cflags) -fPIE
tests_shim_subject_LDFLAGS = -pie

tests_shim_stripped_SOURCES = tests/shim/subject.c
tests_shim_stripped_CFLAGS = $(shipped_cflags) -fPIE
tests_shim_stripped_LDFLAGS = -pie -Wl,--strip-all

frame_plugin_cflags = $(shipped_cflags) -fno-stack-clash-protection -fno-stack-protector

tests_shim_deep_frame_la_SOURCES = tests/shim/frame_plugin.c
tests_shim_deep_frame_la_CFLAGS = $(frame_plugin_cflags) -DFRAME_BYTES=262144
tests_shim_deep_frame_la_LDFLAGS = $(case_module_flags)

tests_shim_shallow_frame_la_SOURCES = tests/shim/frame_plugin.c
tests_shim_shallow_frame_la_CFLAGS = $(frame_plugin_cflags)
tests_shim_shallow_frame_la_LDFLAGS = $(case_module_flags)
