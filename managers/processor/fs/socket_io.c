/* What flows through connected sockets. */
#include <lego/mm.h>

#include "../user/syscall.h"
#include "socket.h"

#define WRITABLE_SPACE (SOCKET_BUFFER / 3)
#define MAX_MESSAGE (IO_CHUNK - 1) /* so that a longer one cannot pass for two */
#define SHUT_RDWR 2

struct msghdr {
	unsigned long name_at;
	u32 name_length;
	unsigned long parts_at, count, control_at, control_length;
	int flags;
};

bool connection_make(struct socket *first, struct socket *second)
{
	struct connection *connection = kzalloc(sizeof(*connection));

	for (int side = 0; connection && side < 2; side++) {
		struct socket *socket = side ? second : first;

		connection->ends[side] = socket;
		connection->incoming[side].limit = SOCKET_BUFFER;
		socket->side = side;
	}
	if (connection) {
		__atomic_store_n(&first->connection, connection, __ATOMIC_RELEASE);
		__atomic_store_n(&second->connection, connection, __ATOMIC_RELEASE);
	}
	return connection;
}

/* With the lock held, which keeps that end from going away. */
static void tell(struct connection *connection, int side)
{
	if (connection->ends[side])
		event_raise(&connection->ends[side]->events);
}

void connection_close(struct socket *socket)
{
	struct connection *connection = socket->connection;
	bool is_last;

	if (!connection)
		return;
	spin_lock(&connection->lock);
	connection->ends[socket->side] = NULL;
	connection->shut[0] = connection->shut[1] = true;
	connection->reset[!socket->side] =
		connection->incoming[socket->side].used && socket->type == SOCK_STREAM;
	tell(connection, !socket->side);
	is_last = !connection->ends[!socket->side];
	spin_unlock(&connection->lock);
	if (!is_last)
		return;
	kfree(connection->incoming[0].bytes);
	kfree(connection->incoming[1].bytes);
	kfree(connection);
}

u64 socket_deadline(const struct socket *socket, bool sends)
{
	return socket->timeouts[sends] ? deadline_in_ns(socket->timeouts[sends]) : NO_DEADLINE;
}

long socket_wait_error(long error, u64 deadline)
{
	return error == -ETIMEDOUT ? -EAGAIN : error && deadline != NO_DEADLINE ? -EINTR : error;
}

static u32 poll_socket(struct file *file)
{
	const struct socket *socket = file->private;
	const struct connection *connection = READ_ONCE(socket->connection);
	int side = socket->side;
	u32 events = 0;

	if (!connection)
		return READ_ONCE(socket->listens) ?
			       (list_empty(&socket->backlog) ? 0 : POLL_READABLE) :
			       POLL_WRITABLE | POLLHUP;
	if (READ_ONCE(connection->incoming[side].used))
		events |= POLL_READABLE;
	if (READ_ONCE(connection->shut[side]))
		events |= POLL_READABLE | POLLRDHUP;
	if (READ_ONCE(connection->shut[!side]) ||
	    ring_space(&connection->incoming[!side]) >= WRITABLE_SPACE)
		events |= POLL_WRITABLE;
	/* TCP cannot tell a peer that has closed from one that only sends no more. */
	if (connection->shut[0] && connection->shut[1] &&
	    (socket->family == AF_UNIX || connection->ends[!side]))
		events |= POLLHUP;
	return events | (READ_ONCE(connection->reset[side]) ? POLLERR | POLLHUP : 0);
}

/* With the lock held. -EAGAIN if there is nothing yet. */
static long take(struct socket *socket, struct io *io)
{
	struct connection *connection = socket->connection;
	struct byte_ring *ring = &connection->incoming[socket->side];
	bool was_full = ring_space(ring) < WRITABLE_SPACE, wants_length = io->flags & MSG_TRUNC;
	u32 length = min((size_t)ring->used, io->size),
	    header = socket->type == SOCK_STREAM ? 0 : sizeof(length);

	if (!ring->used && connection->reset[socket->side]) {
		connection->reset[socket->side] = false;
		return -ECONNRESET;
	}
	if (!ring->used)
		return connection->shut[socket->side] || (!io->size && !header) ? 0 : -EAGAIN;
	ring_peek(ring, 0, &length, header);
	ring_peek(ring, header, io->bytes, min((size_t)length, io->size));
	io->flags = (io->flags & ~(MSG_TRUNC | (header ? MSG_WAITALL : 0))) |
		    (length > io->size ? MSG_TRUNC : 0);
	if (!(io->flags & MSG_PEEK))
		ring_drop(ring, header + length);
	if (was_full && ring_space(ring) >= WRITABLE_SPACE)
		tell(connection, !socket->side);
	return wants_length ? length : min((size_t)length, io->size);
}

static long give(struct socket *socket, struct io *io)
{
	struct connection *connection = socket->connection;
	struct byte_ring *ring = &connection->incoming[!socket->side];
	u32 header = socket->type == SOCK_STREAM ? 0 : sizeof(u32),
	    length = header ? io->size : min(io->size, ring_space(ring));

	if (connection->shut[!socket->side])
		return -EPIPE;
	if (header ? header + length > ring_space(ring) : !length && io->size)
		return -EAGAIN;
	if (!ring_reserve(ring, header + length + 1))
		return -ENOMEM;
	ring_append(ring, &length, header);
	ring_append(ring, io->bytes, length);
	tell(connection, !socket->side);
	return length;
}

static long move_bytes(struct file *file, struct io *io, bool sends)
{
	struct socket *socket = file->private;
	struct connection *connection = READ_ONCE(socket->connection);
	u64 deadline = socket_deadline(socket, sends);
	long result;

	if (!connection)
		return sends && socket->family == AF_INET ? -EPIPE : -ENOTCONN;
	if (io->flags & MSG_OOB)
		return unsupported("urgent data", -EOPNOTSUPP);
	if (sends && socket->type != SOCK_STREAM && io->size > MAX_MESSAGE)
		return -EMSGSIZE;
	do {
		spin_lock(&connection->lock);
		result = sends ? give(socket, io) : take(socket, io);
		spin_unlock(&connection->lock);
		if (result != -EAGAIN || io->flags & MSG_DONTWAIT)
			return result;
		result = wait_interruptible(&socket->events.queue,
					    poll_socket(file) & (sends ? POLLOUT : POLLIN),
					    deadline);
	} while (!result);
	return socket_wait_error(result, deadline);
}

static long read_socket(struct file *file, struct io *io)
{
	return move_bytes(file, io, false);
}

static long write_socket(struct file *file, struct io *io)
{
	return move_bytes(file, io, true);
}

static size_t bytes_in_socket(struct file *file)
{
	const struct socket *socket = file->private;

	return socket->connection ? READ_ONCE(socket->connection->incoming[socket->side].used) : 0;
}

const struct file_operations socket_operations = { NULL,	read_socket,	 write_socket,
						   poll_socket, bytes_in_socket, socket_release,
						   false };

static long shut_down(struct socket *socket, unsigned int how)
{
	struct connection *connection = READ_ONCE(socket->connection);

	/* That is how a program ends its thread that accepts. */
	if (how <= SHUT_RDWR && READ_ONCE(socket->listens)) {
		WRITE_ONCE(socket->listens, how == 1);
		event_raise(&socket->events);
		return 0;
	}
	if (how > SHUT_RDWR || !connection)
		return how > SHUT_RDWR ? -EINVAL : -ENOTCONN;
	spin_lock(&connection->lock);
	connection->shut[socket->side] |= how != 1;
	connection->shut[!socket->side] |= how != 0;
	tell(connection, 0);
	tell(connection, 1);
	spin_unlock(&connection->lock);
	return 0;
}

SYSCALL(48, shutdown, int fd, int how)
{
	return WITH_SOCKET(socket, fd, shut_down(socket, how));
}

SYSCALL(44, sendto, int fd, unsigned long buffer, size_t size, int flags)
{
	return WITH_SOCKET(socket, fd,
			   file_transfer(file, &(struct iovec){ buffer, size }, 1, true,
					 AT_FILE_POSITION, &flags));
}

SYSCALL(45, recvfrom, int fd, unsigned long buffer, size_t size, int flags,
	unsigned long address_at, unsigned long length_at)
{
	long result = WITH_SOCKET(socket, fd,
				  file_transfer(file, &(struct iovec){ buffer, size }, 1, false,
						AT_FILE_POSITION, &flags));
	u32 no_address = 0;

	return (result >= 0 && address_at ? put_user(no_address, length_at) : 0) ?: result;
}

SYSCALL(46, sendmsg, int fd, unsigned long message_at, int flags)
{
	struct msghdr message;

	if (get_user(message, message_at))
		return -EFAULT;
	if (message.control_length)
		return unsupported("descriptors or credentials sent through a socket", -EOPNOTSUPP);
	return WITH_SOCKET(socket, fd,
			   file_transfer_user(file, message.parts_at, message.count, true,
					      AT_FILE_POSITION, &flags));
}

SYSCALL(47, recvmsg, int fd, unsigned long message_at, int flags)
{
	struct msghdr message;
	long result = get_user(message, message_at) ?:
						      WITH_SOCKET(socket, fd,
								  file_transfer_user(file, message.parts_at, message.count,
										     false, AT_FILE_POSITION, &flags));

	if (result < 0)
		return result;
	message.name_length = message.control_length = 0;
	message.flags = flags & MSG_TRUNC;
	return put_user(message, message_at) ?: result;
}
