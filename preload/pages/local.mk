shim_sources += \
	preload/pages/address_map.c preload/pages/address_map.h \
	preload/pages/decay.c preload/pages/decay.h \
	preload/pages/free_pages.c preload/pages/free_pages.h \
	preload/pages/huge_pages.c preload/pages/huge_pages.h \
	preload/pages/ledger.c preload/pages/ledger.h \
	preload/pages/ledger_counters.c preload/pages/ledger_counters.h \
	preload/pages/ledger_entries.c preload/pages/ledger_entries.h \
	preload/pages/ledger_format.h \
	preload/pages/live_file.c preload/pages/live_file.h \
	preload/pages/meta.c preload/pages/meta.h \
	preload/pages/page_cache.c preload/pages/page_cache.h \
	preload/pages/page_heap.c preload/pages/page_heap.h \
	preload/pages/page_tag.h \
	preload/pages/runs.c preload/pages/runs.h \
	preload/pages/span.h \
	preload/pages/standalone.c preload/pages/standalone.h
