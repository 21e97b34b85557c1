obj-y += kernel/ lib/ mm/
obj-$(CONFIG_SIMULATION) += sim/
