obj-$(CONFIG_KERNEL_TESTS) += fault.o
