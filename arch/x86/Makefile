obj-y += kernel/ mm/
obj-$(CONFIG_SIMULATION) += sim/
