obj-$(CONFIG_COMP_MEMORY) += memory/
obj-$(CONFIG_COMP_PROCESSOR) += processor/
