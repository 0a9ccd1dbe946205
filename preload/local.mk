# The layers, lowest first.
include preload/base/local.mk
include preload/pages/local.mk
include preload/site/local.mk
include preload/learn/local.mk
include preload/heap/local.mk
include preload/foreign/local.mk
include preload/place/local.mk
include preload/modes/local.mk
include preload/api/local.mk
