shim_sources += \
	preload/heap/arena.c preload/heap/arena.h \
	preload/heap/bin.c preload/heap/bin.h \
	preload/heap/bin_flush.c preload/heap/bin_flush.h \
	preload/heap/block.h \
	preload/heap/block_queue.c preload/heap/block_queue.h \
	preload/heap/budget.c preload/heap/budget.h \
	preload/heap/call_cache.c preload/heap/call_cache.h \
	preload/heap/clear.c preload/heap/clear.h \
	preload/heap/cohort.c preload/heap/cohort.h \
	preload/heap/context_types.h \
	preload/heap/flush.c preload/heap/flush.h \
	preload/heap/freed_mark.c preload/heap/freed_mark.h \
	preload/heap/heap.c preload/heap/heap.h \
	preload/heap/large.c preload/heap/large.h \
	preload/heap/lender.c preload/heap/lender.h \
	preload/heap/misuse.c \
	preload/heap/parking.c preload/heap/parking.h \
	preload/heap/policy.h \
	preload/heap/purge.c preload/heap/purge.h \
	preload/heap/range.h \
	preload/heap/refill.c preload/heap/refill.h \
	preload/heap/residency.c preload/heap/residency.h \
	preload/heap/shard.c preload/heap/shard.h \
	preload/heap/size_class.h \
	preload/heap/thread_cache.h \
	preload/heap/walk.c preload/heap/walk.h
