obj-y += pci.o virtio.o virtio_port.o
obj-$(CONFIG_ROCE) += virtio_net.o
