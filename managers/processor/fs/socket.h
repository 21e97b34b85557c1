/* Sockets between the node's own processes: Unix ones, and TCP on 127.0.0.0/8. There are no packets. */
#ifndef MANAGERS_PROCESSOR_FS_SOCKET_H
#define MANAGERS_PROCESSOR_FS_SOCKET_H

#include "fs.h"
#include "ring.h"

#define SOCKET_BUFFER 212992
#define MAX_SOCKET_OPTIONS 16

enum {
	AF_UNIX = 1,
	AF_INET
};
enum {
	SOCK_STREAM = 1,
	SOCK_DGRAM,
	SOCK_SEQPACKET = 5
};

struct socket_address {
	u32 length;
	u16 family;
	union {
		char path[108 + 1]; /* one that starts with a NUL is in no folder */
		struct {
			u16 port; /* both in the network's byte order */
			u32 host;
		} __packed;
	};
};

/* What two connected sockets share. Each array is by side, and the lock guards all. */
struct connection {
	spinlock_t lock;
	struct socket *ends[2];	      /* NULL once closed */
	struct byte_ring incoming[2]; /* a message has a u32 length first */
	bool shut[2];		      /* nothing more will come in */
	bool reset[2];		      /* the other end was closed with bytes unread */
};

struct socket {
	int family, type;
	struct event_source events;
	struct connection *connection; /* set once */
	int side;

	/* Guarded by the sockets' mutex: */
	struct socket_address own, peer;
	struct list_head node; /* among the bound ones, or in a listener's backlog */
	struct list_head backlog;
	bool listens;
	struct inode *inode;	     /* that it is bound to */
	u32 own_ids[3], peer_ids[3]; /* pid, user and group */
	u64 timeouts[2];	     /* to receive and to send, in ns; 0 for none */
	struct socket_option {
		int level, name, value[2];
	} options[MAX_SOCKET_OPTIONS];
};

extern const struct file_operations socket_operations;

static inline struct socket *socket_of(const struct file *file)
{
	return file->ops == &socket_operations ? file->private : NULL;
}

#define WITH_SOCKET(name, fd, expression)                        \
	WITH_FILE(file, fd, ({                                   \
			  struct socket *name = socket_of(file); \
                                                                 \
			  name ? (long)(expression) : -ENOTSOCK; \
		  }))

bool connection_make(struct socket *first, struct socket *second);
void connection_close(struct socket *socket);
void socket_release(struct file *file);
/* The wait's deadline by one of its timeouts, and what to return for its result. */
u64 socket_deadline(const struct socket *socket, bool sends);
long socket_wait_error(long error, u64 deadline);

#endif
