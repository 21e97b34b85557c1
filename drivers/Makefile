obj-y += pci.o virtio.o virtio_port.o
