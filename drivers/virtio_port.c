#include <lego/drivers/virtio.h>
#include <lego/drivers/virtio_port.h>
#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/timeout.h>
#include <lib/errno.h>
#include <lib/string.h>

#define FEATURE_MULTIPORT 2
#define CONTROL_QUEUES 2
#define CONTROL_BUFFERS 16
#define INPUT_SIZE (16 * PAGE_SIZE)
#define CONTROL_DEADLINE_MS 5000
#define WRITE_DEADLINE_MS 60000

enum {
	VIRTIO_CONSOLE_DEVICE_READY = 0,
	VIRTIO_CONSOLE_PORT_ADD = 1,
	VIRTIO_CONSOLE_PORT_READY = 3,
	VIRTIO_CONSOLE_PORT_OPEN = 6
};

struct control_message {
	u32 port;
	u16 event, value;
};

/* One buffer at a time is out in each direction. */
struct port {
	bool present;

	struct mutex write_mutex;
	struct virtqueue output;
	bool broken;

	struct mutex read_mutex;
	struct virtqueue input;
	char *received;
	u32 received_size, consumed;
	bool receiving;
};

static struct port ports[NR_VIRTIO_PORTS];
static struct wait_queue port_events;

static void port_interrupt(struct pt_regs *regs)
{
	wake_up_all(&port_events);
}

static bool send(struct virtqueue *queue, const void *bytes, u32 size, u64 deadline_ms)
{
	u32 unused;

	virtqueue_add(queue, 0, bytes, size, false);
	virtqueue_kick(queue);
	return wait_event_timeout(&port_events, virtqueue_take(queue, &unused) >= 0, deadline_ms);
}

static bool send_control(struct virtqueue *queue, u32 port, u16 event)
{
	static struct control_message message;

	message = (struct control_message){ port, event, 1 };
	return send(queue, &message, sizeof(message), CONTROL_DEADLINE_MS);
}

/* The device announces its ports before it finishes with our VIRTIO_CONSOLE_DEVICE_READY. */
static bool open_ports(struct virtqueue *control_in, struct virtqueue *control_out)
{
	static struct control_message messages[CONTROL_BUFFERS];
	bool answered;
	u32 unused;
	int number;

	for (number = 0; number < control_in->size; number++)
		virtqueue_add(control_in, number, &messages[number], sizeof(messages[0]), true);
	virtqueue_kick(control_in);
	answered = send_control(control_out, 0, VIRTIO_CONSOLE_DEVICE_READY);
	while (answered && (number = virtqueue_take(control_in, &unused)) >= 0) {
		u32 port = messages[number].port;

		if (messages[number].event != VIRTIO_CONSOLE_PORT_ADD || !port ||
		    port >= NR_VIRTIO_PORTS)
			continue;
		answered = send_control(control_out, port, VIRTIO_CONSOLE_PORT_READY) &&
			   send_control(control_out, port, VIRTIO_CONSOLE_PORT_OPEN);
		ports[port].present = answered;
	}
	return answered;
}

int virtio_ports_init(struct output *out)
{
	static struct virtqueue control_in, control_out;
	struct virtio_device device;
	bool ready;

	if (!virtio_open(&device, VIRTIO_ID_CONSOLE, 0, FEATURE_MULTIPORT, port_interrupt))
		return 0;
	ready = virtqueue_init(&control_in, &device, CONTROL_QUEUES, CONTROL_BUFFERS) &&
		virtqueue_init(&control_out, &device, CONTROL_QUEUES + 1, 2);
	for (int port = 1; port < NR_VIRTIO_PORTS && ready; port++)
		ready = virtqueue_init(&ports[port].input, &device, CONTROL_QUEUES + 2 * port, 2) &&
			virtqueue_init(&ports[port].output, &device, CONTROL_QUEUES + 2 * port + 1,
				       2);
	if (!ready)
		return fail(out, "the virtio-serial device needs max_ports=%d or more",
			    NR_VIRTIO_PORTS);
	virtio_ready(&device);
	return open_ports(&control_in, &control_out) ?
		       0 :
		       fail(out, "the virtio-serial device does not answer");
}

bool virtio_port_present(enum virtio_port port)
{
	return ports[port].present;
}

int virtio_port_write(enum virtio_port number, const void *bytes, size_t size)
{
	struct port *port = &ports[number];

	if (!port->present)
		return -ENODEV;
	mutex_lock(&port->write_mutex);
	if (size && !port->broken)
		port->broken = !send(&port->output, bytes, size, WRITE_DEADLINE_MS);
	mutex_unlock(&port->write_mutex);
	return port->broken ? -ETIMEDOUT : 0;
}

static int receive(struct port *port, u64 deadline)
{
	port->received = port->received ?: kmalloc(INPUT_SIZE);
	if (!port->received)
		return -ENOMEM;
	if (!port->receiving) {
		virtqueue_add(&port->input, 0, port->received, INPUT_SIZE, true);
		virtqueue_kick(&port->input);
	}
	port->consumed = port->received_size = 0;
	port->receiving = !wait_event_deadline(
		&port_events, virtqueue_take(&port->input, &port->received_size) >= 0, deadline);
	return port->receiving ? -ETIMEDOUT : 0;
}

long virtio_port_read(enum virtio_port number, void *bytes, size_t size, u64 deadline)
{
	struct port *port = &ports[number];
	long result = port->present ? 0 : -ENODEV;

	mutex_lock(&port->read_mutex);
	while (!result && port->consumed == port->received_size)
		result = receive(port, deadline);
	if (!result) {
		result = min(size, (size_t)port->received_size - port->consumed);
		memcpy(bytes, port->received + port->consumed, result);
		port->consumed += result;
	}
	mutex_unlock(&port->read_mutex);
	return result;
}
