# Tools and helpers for both the top Makefile and main.mk.

ifneq ($(filter 3.% 4.0 4.1,$(MAKE_VERSION)),)
$(error GNU make 4.2 or later is needed, and this is $(MAKE_VERSION))
endif

ifneq ($(filter default undefined,$(origin CC)),)
CC := gcc
endif
ifneq ($(filter default undefined,$(origin LD)),)
LD := ld
endif
HOSTCC ?= gcc

# The system's interpreter comes first: one from pyenv or conda lacks the distribution's modules.
PYTHON := $(or $(LEGOPROF_PYTHON),$(wildcard /usr/bin/python3),python3)

verbose := $(filter 1,$(V))
silent := $(findstring s,$(filter-out -%,$(firstword $(MAKEFLAGS))))
Q := $(if $(verbose),,@)

# $(call quote,TEXT): TEXT as one shell word.
quote = '$(subst ','\'',$1)'
