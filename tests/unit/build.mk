# One cmocka program for each .c file here, linked with the portable code, under ASan and UBSan.

include $(srctree)/scripts/kbuild/host_kit.mk

unit-cflags := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -Werror -fno-strict-aliasing \
	-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-I$(srctree)/include -I$(srctree)/arch/x86/include

in-source = $(patsubst $(srctree)/%,%,$(sort $(wildcard $(srctree)/$1)))
# string.c would replace the C library's functions, which the sanitizers watch.
unit-library := $(filter-out lib/string.c,$(call in-source,lib/*.c)) $(call in-source,net/rpc_echo.c) \
	$(call in-source,arch/x86/lib/*.c) $(call in-source,net/roce/protocol/*.c)
unit-sources := $(call in-source,tests/unit/*.c)
unit-on-kit := $(filter tests/unit/profile_%,$(unit-sources))
unit-of-pcache := tests/unit/pcache_model.c
pcache-policies := $(addprefix managers/processor/pcache/policy_,fifo.c lru.c random.c)

# $(call unit-tests,SOURCES,LIBRARY,CFLAGS,GROUP)
unit-tests = $(foreach source,$1,$(eval $(call program,obj/$(source:.c=),\
	$(source) $2,$3 $(unit-cflags),-lcmocka -lm $(host-kit-libs),$4)))

$(call unit-tests,$(filter-out $(unit-on-kit) $(unit-of-pcache),$(unit-sources)),$(unit-library),,unit)
$(call unit-tests,$(unit-of-pcache),$(pcache-policies) lib/math.c,,unit)
$(call unit-tests,$(unit-on-kit),$(call host-kit-sources,$(kit-options)),$(host-kit-all),unit-kit)

.PHONY: unit-tests
unit-tests: $(addprefix obj/,$(unit-sources:.c=))
	@:
