/* Making sockets, naming them, and connecting them. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../user/syscall.h"
#include "socket.h"

#define SOCK_TYPE_MASK 0xf
#define IPPROTO_TCP 6
#define INET_ADDRESS_LENGTH 16
#define LOOPBACK 0x0100007f
#define FIRST_FREE_PORT 32768
#define NR_FREE_PORTS 28232
#define MAX_BACKLOG 4096
#define SOL_SOCKET 1

enum {
	SO_REUSEADDR = 2,
	SO_TYPE,
	SO_ERROR,
	SO_SNDBUF = 7,
	SO_RCVBUF,
	SO_KEEPALIVE,
	SO_LINGER = 13,
	SO_PEERCRED = 17,
	SO_RCVTIMEO = 20,
	SO_SNDTIMEO,
	SO_ACCEPTCONN = 30,
	SO_PROTOCOL = 38,
	SO_DOMAIN,
};

/* Taken after tree_lock. */
static DEFINE_MUTEX(sockets_mutex);
static struct list_head bound = LIST_HEAD_INIT(bound);

static void own_ids(u32 *ids)
{
	ids[0] = this_process()->pid;
	ids[1] = this_process()->ids.user[EFFECTIVE_ID];
	ids[2] = this_process()->ids.group[EFFECTIVE_ID];
}

static struct socket *socket_new(int family, int type)
{
	struct socket *socket = processor_has_memory() ? kzalloc(sizeof(*socket)) : NULL;

	if (!socket)
		return NULL;
	socket->own.family = socket->family = family;
	socket->own.length = family == AF_INET ? INET_ADDRESS_LENGTH : sizeof(u16);
	socket->peer = socket->own;
	socket->type = type;
	list_init(&socket->node);
	list_init(&socket->backlog);
	own_ids(socket->own_ids);
	own_ids(socket->peer_ids);
	return socket;
}

static void socket_free(struct socket *socket)
{
	connection_close(socket);
	inode_put(socket->inode);
	kfree(socket);
}

/* Takes the socket over. */
static struct file *socket_file(struct socket *socket, int flags)
{
	struct file *file = socket ? file_new(&socket_operations, S_IFSOCK | 0777,
					      O_RDWR | (flags & O_NONBLOCK), "socket") :
				     NULL;

	if (file) {
		file->private = socket;
		file->events = &socket->events;
	} else if (socket) {
		socket_free(socket);
	}
	return file;
}

void socket_release(struct file *file)
{
	struct socket *socket = file->private, *waiting, *following;

	mutex_lock(&sockets_mutex);
	list_del(&socket->node);
	mutex_unlock(&sockets_mutex);
	list_for_each_entry_safe(waiting, following, &socket->backlog, node)
		socket_free(waiting);
	socket_free(socket);
}

static int check_kind(int family, int type, int protocol, bool is_pair)
{
	if (type & ~(SOCK_TYPE_MASK | O_NONBLOCK | O_CLOEXEC))
		return -EINVAL;
	type &= SOCK_TYPE_MASK;
	if (family != AF_UNIX && family != AF_INET)
		return unsupported("sockets other than Unix and IPv4", -EAFNOSUPPORT);
	if (type != SOCK_STREAM &&
	    (family != AF_UNIX || (type != SOCK_SEQPACKET && (type != SOCK_DGRAM || !is_pair))))
		return unsupported("datagram and raw sockets", -EPROTONOSUPPORT);
	if (protocol && protocol != (family == AF_INET ? IPPROTO_TCP : AF_UNIX))
		return -EPROTONOSUPPORT;
	return is_pair && family != AF_UNIX ? -EOPNOTSUPP : 0;
}

SYSCALL(41, socket, int family, int type, int protocol)
{
	return check_kind(family, type, protocol, false) ?:
		       fd_alloc(socket_file(socket_new(family, type & SOCK_TYPE_MASK), type), 0,
				type);
}

SYSCALL(53, socketpair, int family, int type, int protocol, unsigned long numbers_at)
{
	int error = check_kind(family, type, protocol, true);
	struct file *first, *second;

	if (error)
		return error;
	first = socket_file(socket_new(family, type & SOCK_TYPE_MASK), type);
	second = socket_file(socket_new(family, type & SOCK_TYPE_MASK), type);
	if (first && second && connection_make(first->private, second->private))
		return fd_alloc_pair(first, second, type, numbers_at);
	file_put(first);
	file_put(second);
	return -ENOMEM;
}

static int get_address(const struct socket *socket, struct socket_address *address,
		       unsigned long at, u32 length)
{
	bool is_unix = socket->family == AF_UNIX;

	*address = (struct socket_address){ .length = is_unix ? length : INET_ADDRESS_LENGTH };
	if (is_unix ? length <= sizeof(u16) || length >= sizeof(u16) + sizeof(address->path) :
		      length < INET_ADDRESS_LENGTH)
		return -EINVAL;
	if (copy_from_user(&address->family, at, is_unix ? length : 8))
		return -EFAULT;
	if (is_unix && address->path[0])
		address->length = sizeof(u16) + strlen(address->path) + 1;
	return address->family == socket->family ? 0 : is_unix ? -EINVAL : -EAFNOSUPPORT;
}

static long put_address(const struct socket_address *address, unsigned long address_at,
			unsigned long length_at)
{
	int room;

	return get_user(room, length_at) ?:
		       room < 0		 ? -EINVAL :
	       copy_to_user(address_at, &address->family, min((u32)room, address->length)) ?:
				  put_user(address->length, length_at);
}

static bool is_local(const struct socket_address *address)
{
	return !address->host || (u8)address->host == (LOOPBACK & 0xff);
}

/* By its inode, for a name in a folder. */
static struct socket *bound_to(const struct socket_address *address, const struct inode *inode)
{
	struct socket *socket;

	list_for_each_entry(socket, &bound, node) {
		const struct socket_address *own = &socket->own;

		if (socket->family != address->family || socket->inode != inode)
			continue;
		if (address->family == AF_INET ?
			    own->port == address->port &&
				    (!own->host || !address->host || own->host == address->host) :
			    inode || (own->length == address->length &&
				      !memcmp(own->path, address->path, sizeof(own->path))))
			return socket;
	}
	return NULL;
}

static void pick_port(struct socket_address *address)
{
	static u32 picked;

	for (int tries = 0; tries < NR_FREE_PORTS && (!tries || bound_to(address, NULL)); tries++)
		address->port = __builtin_bswap16(FIRST_FREE_PORT + picked++ % NR_FREE_PORTS);
}

/* With the sockets' mutex. */
static int bind_to(struct socket *socket, struct socket_address address, struct inode *inode)
{
	if (!list_empty(&socket->node) || socket->connection)
		return -EINVAL;
	if (address.family == AF_INET && !address.port)
		pick_port(&address);
	if (bound_to(&address, inode))
		return -EADDRINUSE;
	socket->own = address;
	socket->inode = inode_get(inode);
	list_add(&socket->node, &bound);
	return 0;
}

static bool is_in_folder(const struct socket_address *address)
{
	return address->family == AF_UNIX && address->path[0];
}

static long do_bind(struct socket *socket, unsigned long address_at, u32 length)
{
	struct lookup lookup = { .inode = NULL };
	struct socket_address address;
	int error = get_address(socket, &address, address_at, length);

	if (error || (address.family == AF_INET && !is_local(&address)))
		return error ?: -EADDRNOTAVAIL;
	if (is_in_folder(&address) &&
	    (error = lookup_begin(&lookup, AT_FDCWD, address.path, false)))
		return error;
	mutex_lock(&sockets_mutex);
	if (is_in_folder(&address))
		error = list_empty(&socket->node) ? lookup_create(&lookup, S_IFSOCK | 0777) :
						    -EINVAL;
	error = error == -EEXIST ? -EADDRINUSE : error ?: bind_to(socket, address, lookup.inode);
	mutex_unlock(&sockets_mutex);
	if (is_in_folder(&address))
		lookup_end(&lookup);
	return error;
}

SYSCALL(49, bind, int fd, unsigned long address_at, int length)
{
	return WITH_SOCKET(socket, fd, do_bind(socket, address_at, length));
}

static long do_listen(struct socket *socket)
{
	int error;

	mutex_lock(&sockets_mutex);
	error = socket->connection	   ? -EINVAL :
		!list_empty(&socket->node) ? 0 :
		socket->family == AF_INET  ? bind_to(socket, socket->own, NULL) :
					     -EINVAL;
	socket->listens |= !error;
	own_ids(socket->own_ids);
	mutex_unlock(&sockets_mutex);
	return error;
}

/* Every listener has the longest backlog. */
SYSCALL(50, listen, int fd, int backlog)
{
	return WITH_SOCKET(socket, fd, do_listen(socket));
}

static bool has_backlog_room(const struct socket *listener)
{
	int count = 0;

	for (const struct list_head *at = listener->backlog.next; at != &listener->backlog;
	     at = at->next)
		count++;
	return count < MAX_BACKLOG;
}

/* With the sockets' mutex. The connection stands at once, and waits in the backlog. */
static int connect_to(struct socket *socket, struct socket_address address,
		      const struct inode *inode)
{
	struct socket *listener = bound_to(&address, inode), *other;

	if (socket->connection || socket->listens)
		return socket->listens ? -EINVAL : -EISCONN;
	if (!listener || !listener->listens || !has_backlog_room(listener))
		return -ECONNREFUSED;
	if (listener->type != socket->type)
		return -EPROTOTYPE;
	other = socket_new(socket->family, socket->type);
	if (!other || !connection_make(socket, other)) {
		kfree(other);
		return -ENOMEM;
	}
	if (socket->family == AF_INET) {
		socket->own.host = socket->own.host ?: LOOPBACK;
		if (!socket->own.port)
			pick_port(&socket->own);
	}
	socket->peer = other->own = socket->family == AF_INET ? address : listener->own;
	other->peer = socket->own;
	memcpy(other->options, listener->options, sizeof(other->options));
	memcpy(socket->peer_ids, listener->own_ids, sizeof(socket->peer_ids));
	list_add_tail(&other->node, &listener->backlog);
	event_raise(&listener->events);
	event_raise(&socket->events);
	return 0;
}

static long do_connect(struct socket *socket, unsigned long address_at, u32 length)
{
	struct socket_address address;
	struct inode *inode = NULL;
	struct lookup lookup;
	int error = get_address(socket, &address, address_at, length);

	if (error || (address.family == AF_INET && !is_local(&address)))
		return error ?: unsupported("a network beyond 127.0.0.1", -ENETUNREACH);
	if (address.family == AF_INET)
		address.host = address.host ?: LOOPBACK;
	if (is_in_folder(&address)) {
		error = lookup_begin(&lookup, AT_FDCWD, address.path, true);
		if (error)
			return error;
		inode = inode_get(lookup.inode);
		lookup_end(&lookup);
		error = inode ? inode_permits(inode, MAY_WRITE) : -ENOENT;
	}
	mutex_lock(&sockets_mutex);
	error = error ?: connect_to(socket, address, inode);
	mutex_unlock(&sockets_mutex);
	inode_put(inode);
	return error;
}

SYSCALL(42, connect, int fd, unsigned long address_at, int length)
{
	return WITH_SOCKET(socket, fd, do_connect(socket, address_at, length));
}

static struct socket *take_from_backlog(struct socket *listener)
{
	struct socket *socket = NULL;

	mutex_lock(&sockets_mutex);
	if (!list_empty(&listener->backlog)) {
		socket = list_first_entry(&listener->backlog, struct socket, node);
		list_del(&socket->node);
	}
	mutex_unlock(&sockets_mutex);
	return socket;
}

static long wait_for_client(struct socket *listener, bool waits, u64 deadline)
{
	long error;

	if (!READ_ONCE(listener->listens))
		return -EINVAL;
	if (!waits)
		return -EAGAIN;
	error = wait_interruptible(&listener->events.queue,
				   !list_empty(&listener->backlog) || !READ_ONCE(listener->listens),
				   deadline);
	return socket_wait_error(error, deadline);
}

static long do_accept(struct socket *listener, bool waits, unsigned long address_at,
		      unsigned long length_at, int flags)
{
	u64 deadline = socket_deadline(listener, false);
	long error = listener->listens && !(flags & ~(O_NONBLOCK | O_CLOEXEC)) ? 0 : -EINVAL;
	struct socket *socket = NULL;

	while (!error && !(socket = take_from_backlog(listener)))
		error = wait_for_client(listener, waits, deadline);
	if (!error && address_at && (error = put_address(&socket->peer, address_at, length_at)))
		socket_free(socket);
	return error ?: fd_alloc(socket_file(socket, flags), 0, flags);
}

SYSCALL(288, accept4, int fd, unsigned long address_at, unsigned long length_at, int flags)
{
	return WITH_SOCKET(
		socket, fd,
		do_accept(socket, !(file->flags & O_NONBLOCK), address_at, length_at, flags));
}

SYSCALL(43, accept, int fd, unsigned long address_at, unsigned long length_at)
{
	return sys_accept4(fd, address_at, length_at, 0);
}

SYSCALL(51, getsockname, int fd, unsigned long address_at, unsigned long length_at)
{
	return WITH_SOCKET(socket, fd, put_address(&socket->own, address_at, length_at));
}

SYSCALL(52, getpeername, int fd, unsigned long address_at, unsigned long length_at)
{
	return WITH_SOCKET(socket, fd,
			   socket->connection ? put_address(&socket->peer, address_at, length_at) :
						-ENOTCONN);
}

/* These are kept, and have nothing to act on: no packet is ever sent, delayed or lost. */
static bool is_kept_option(const struct socket *socket, int level, int name)
{
	if (level == SOL_SOCKET)
		return name == SO_REUSEADDR || name == SO_KEEPALIVE || name == SO_LINGER ||
		       name == SO_SNDBUF || name == SO_RCVBUF;
	/* TCP_NODELAY to TCP_KEEPCNT, TCP_QUICKACK and TCP_USER_TIMEOUT; IP_TOS and IP_TTL. */
	return socket->family == AF_INET && (u32)name < 32 &&
	       (level == IPPROTO_TCP ? 0x4107e :
		!level		     ? 6 :
				       0) >> name &
		       1;
}

static struct socket_option *find_option(struct socket *socket, int level, int name)
{
	struct socket_option *option = socket->options;

	while (option < socket->options + MAX_SOCKET_OPTIONS - 1 && option->name &&
	       (option->level != level || option->name != name))
		option++;
	return option;
}

static long set_option(struct socket *socket, int level, int name, unsigned long value_at,
		       u32 length)
{
	struct socket_option option = { level, name, { 0, 0 } };

	if (level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO))
		return length < sizeof(struct timespec) ?
			       -EINVAL :
			       get_time(value_at, NSEC_PER_USEC,
					&socket->timeouts[name == SO_SNDTIMEO]);
	if (!is_kept_option(socket, level, name))
		return unsupported("a socket option",
				   socket->family == AF_UNIX && level != SOL_SOCKET ? -EOPNOTSUPP :
										      -ENOPROTOOPT);
	if (length < sizeof(int) ||
	    copy_from_user(option.value, value_at, min((size_t)length, sizeof(option.value))))
		return length < sizeof(int) ? -EINVAL : -EFAULT;
	mutex_lock(&sockets_mutex);
	*find_option(socket, level, name) = option;
	mutex_unlock(&sockets_mutex);
	return 0;
}

SYSCALL(54, setsockopt, int fd, int level, int name, unsigned long value_at, int length)
{
	return WITH_SOCKET(socket, fd, set_option(socket, level, name, value_at, length));
}

static long put_option(const void *value, u32 size, unsigned long value_at, unsigned long length_at)
{
	int room;

	if (get_user(room, length_at) || room < 0)
		return -EINVAL;
	size = min(size, (u32)room);
	return copy_to_user(value_at, value, size) ?: put_user(size, length_at);
}

static long get_option(struct socket *socket, int level, int name, unsigned long value_at,
		       unsigned long length_at)
{
	const int facts[] = { [SO_TYPE] = socket->type,
			      [SO_SNDBUF] = SOCKET_BUFFER,
			      [SO_RCVBUF] = SOCKET_BUFFER,
			      [SO_ACCEPTCONN] = socket->listens,
			      [SO_PROTOCOL] = socket->family == AF_INET ? IPPROTO_TCP : 0,
			      [SO_DOMAIN] = socket->family };
	u64 timeout = socket->timeouts[name == SO_SNDTIMEO];

	switch (level == SOL_SOCKET ? name : 0) {
	case SO_TYPE:
	case SO_ERROR:
	case SO_SNDBUF:
	case SO_RCVBUF:
	case SO_ACCEPTCONN:
	case SO_PROTOCOL:
	case SO_DOMAIN:
		return put_option(&facts[name], sizeof(int), value_at, length_at);
	case SO_PEERCRED:
		return put_option(socket->peer_ids, sizeof(socket->peer_ids), value_at, length_at);
	case SO_RCVTIMEO:
	case SO_SNDTIMEO:
		return put_option(
			(u64[]){ timeout / NSEC_PER_SEC, timeout % NSEC_PER_SEC / NSEC_PER_USEC },
			2 * sizeof(u64), value_at, length_at);
	}
	if (!is_kept_option(socket, level, name))
		return unsupported("a socket option", -ENOPROTOOPT);
	return put_option(find_option(socket, level, name)->value,
			  (level == SOL_SOCKET && name == SO_LINGER ? 2 : 1) * sizeof(int),
			  value_at, length_at);
}

SYSCALL(55, getsockopt, int fd, int level, int name, unsigned long value_at,
	unsigned long length_at)
{
	return WITH_SOCKET(socket, fd, get_option(socket, level, name, value_at, length_at));
}
