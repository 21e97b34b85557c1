/* Byte streams to the host that are far faster than a UART: the ports of a virtio-serial device. */
#ifndef LEGO_DRIVERS_VIRTIO_PORT_H
#define LEGO_DRIVERS_VIRTIO_PORT_H

#include <lego/output.h>

/* The `nr` of each virtserialport; 0 is reserved for a console. */
enum virtio_port {
	PORT_STDOUT = 1,
	PORT_STDERR,
	PORT_TRACE,
	PORT_SAMPLES,
	PORT_STDIN,
	PORT_FILES,
	NR_VIRTIO_PORTS
};

/* Having no such device is not an error. */
int virtio_ports_init(struct output *out);
bool virtio_port_present(enum virtio_port port);

/*
 * For threads. Returns when the host has taken all the bytes, which lie in the direct map or the
 * image: 0, or -ETIMEDOUT, after which the port stays broken, or -ENODEV.
 */
int virtio_port_write(enum virtio_port port, const void *bytes, size_t size);

/* Returns the bytes read, or -ETIMEDOUT or -ENODEV. */
long virtio_port_read(enum virtio_port port, void *bytes, size_t size, u64 deadline);

#endif
