/* Files, pipes and sockets, which must behave as on Linux. It works in an empty folder. */
#include "checks.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#define BIG (300 * PAGE + 5)

static int create(const char *path)
{
	int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0666);

	CHECK(file >= 0);
	return file;
}

static int child_status(void)
{
	int status;

	CHECK(wait(&status) > 0);
	return status;
}

static void names(void)
{
	char text[64] = "";
	struct stat status;
	int entries = 0, file;
	DIR *folder;

	umask(027);
	CHECK(!mkdir("a", 0777) && !mkdir("a/b", 0777) &&
	      write(file = create("a/b/f"), "hello", 5) == 5);
	CHECK_FAILS(open("a/b/f", O_RDWR | O_CREAT | O_EXCL, 0666), EEXIST);
	CHECK(fcntl(file, F_GETFL) % 4 == O_RDWR && !fcntl(file, F_SETFL, O_APPEND) &&
	      fcntl(file, F_GETFL) & O_APPEND);
	CHECK(!symlink("a/b", "l") && !link("l/f", "a/h") && !stat("l/../h", &status));
	CHECK(status.st_nlink == 2 && status.st_size == 5 && status.st_mode == (S_IFREG | 0640));
	CHECK_FAILS(open("a/b/f/..", O_RDONLY), ENOTDIR);
	CHECK_FAILS(rmdir("a"), ENOTEMPTY);
	CHECK_FAILS(rename("a", "a/b/c"), EINVAL);
	CHECK(!symlink("loop", "loop"));
	CHECK_FAILS(open("loop", O_RDONLY), ELOOP);
	CHECK(folder = opendir("a"));
	while (readdir(folder))
		entries++;
	CHECK(entries == 4 && !rename("a/h", "g") && !unlink("g") && !unlink("l/f"));
	CHECK(pread(file, text, sizeof(text), 1) == 4 && !strcmp(text, "ello"));
}

static void mapped_files(void)
{
	int file = create("mapped");
	char *shared, *private, byte;

	CHECK(!ftruncate(file, BIG));
	shared = mmap(NULL, BIG + PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	private = mmap(NULL, BIG, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
	for (size_t at = 0; at < BIG; at += PAGE)
		shared[at] = at / PAGE % 100 + 1;
	for (size_t at = 0; at < BIG; at += PAGE)
		CHECK(private[at]++ == shared[at] && pread(file, &byte, 1, at) == 1 &&
		      byte == shared[at] && byte != private[at]);
	CHECK(pwrite(file, "z", 1, 7) == 1 && shared[7] == 'z');
	CHECK(!ftruncate(file, 3) && !ftruncate(file, BIG) && !shared[7] && !shared[PAGE] &&
	      shared[0] == 1);
	CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	if (!fork())
		_exit(shared[BIG + PAGE - 1]);
	CHECK(WTERMSIG(child_status()) == SIGBUS);
}

static void locks(void)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = 10, .l_len = 10 };
	int file = create("locked"), other = open("locked", O_RDWR);

	CHECK(!fcntl(file, F_SETLK, &lock) && !flock(file, LOCK_EX));
	CHECK_FAILS(flock(other, LOCK_SH | LOCK_NB), EAGAIN);
	if (!fork()) {
		CHECK_FAILS(fcntl(file, F_SETLK, &lock), EAGAIN);
		CHECK(!fcntl(file, F_GETLK, &lock) && lock.l_pid == getppid());
		lock.l_start = 20;
		_exit(fcntl(file, F_SETLK, &lock));
	}
	CHECK(!child_status());
}

/* A child sends more than any buffer holds, and the reader sees the end. */
static void check_stream(int reading, int writing)
{
	static char bytes[BIG];
	size_t done = 0;

	if (!fork()) {
		for (size_t at = 0; at < BIG; at++)
			bytes[at] = at % 251;
		_exit(write(writing, bytes, BIG) != BIG);
	}
	close(writing);
	for (long got; (got = read(reading, bytes, 5000));)
		for (long at = 0; at < got || got < 0; at++)
			CHECK(got > 0 && bytes[at] == (char)(done++ % 251));
	CHECK(done == BIG && !child_status());
}

static void pipes(void)
{
	int ends[2];

	CHECK(!pipe(ends));
	check_stream(ends[0], ends[1]);
	CHECK(!pipe2(ends, O_NONBLOCK));
	CHECK_FAILS(read(ends[0], ends, 1), EAGAIN);
	close(ends[0]);
	if (!fork())
		_exit(write(ends[1], "x", 1));
	CHECK(child_status() == SIGPIPE);
}

static void check_connection(struct sockaddr *address, socklen_t size)
{
	int server = socket(address->sa_family, SOCK_STREAM, 0),
	    client = socket(address->sa_family, SOCK_STREAM, 0);

	CHECK(!bind(server, address, size) && !getsockname(server, address, &size));
	CHECK_FAILS(connect(client, address, size), ECONNREFUSED);
	CHECK_FAILS(bind(socket(address->sa_family, SOCK_STREAM, 0), address, size), EADDRINUSE);
	CHECK(!listen(server, 1) && !connect(client, address, size));
	check_stream(accept(server, NULL, NULL), client);
}

static void messages_stay_apart(void)
{
	char text[100];
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	CHECK(write(ends[0], "one", 3) == 3 && write(ends[0], "three", 5) == 5);
	CHECK(recv(ends[1], text, sizeof(text), MSG_WAITALL) == 3);
	CHECK(recv(ends[1], text, sizeof(text), MSG_WAITALL) == 5);
}

static void *shut_down_soon(void *server)
{
	usleep(2000);
	CHECK(!shutdown((long)server, SHUT_RDWR));
	return NULL;
}

static void shutdown_ends_accept(void)
{
	struct sockaddr_in loopback = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	long server = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	CHECK(!bind(server, (struct sockaddr *)&loopback, sizeof(loopback)) && !listen(server, 1));
	CHECK(!pthread_create(&thread, NULL, shut_down_soon, (void *)server));
	CHECK(accept(server, NULL, NULL) < 0 && errno == EINVAL && !pthread_join(thread, NULL));
}

static void sockets(void)
{
	struct sockaddr_in loopback = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "socket" };

	check_connection((struct sockaddr *)&loopback, sizeof(loopback));
	check_connection((struct sockaddr *)&local, sizeof(local));
	messages_stay_apart();
	shutdown_ends_accept();
}

static void events(void)
{
	int ends[2], counter = eventfd(0, 0), set = epoll_create1(0);
	struct epoll_event event = { EPOLLIN | EPOLLET, { .u32 = 7 } };
	struct pollfd watched;
	eventfd_t value;
	fd_set readable;

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) &&
	      !epoll_ctl(set, EPOLL_CTL_ADD, counter, &event));
	watched = (struct pollfd){ ends[0], POLLIN, 0 };
	CHECK(!poll(&watched, 1, 5) && !epoll_wait(set, &event, 1, 0));
	if (!fork())
		_exit(usleep(2000) || eventfd_write(counter, 3) || write(ends[1], "x", 1) != 1);
	CHECK(epoll_wait(set, &event, 1, -1) == 1 && event.data.u32 == 7 &&
	      !epoll_wait(set, &event, 1, 0));
	FD_ZERO(&readable);
	FD_SET(ends[0], &readable);
	FD_SET(ends[1], &readable);
	CHECK(select(ends[1] + 1, &readable, NULL, NULL, NULL) == 1 &&
	      FD_ISSET(ends[0], &readable));
	CHECK(!child_status() && !close(ends[1]) && poll(&watched, 1, -1) == 1 &&
	      watched.revents == (POLLIN | POLLHUP));
	CHECK(!eventfd_read(counter, &value) && value == 3);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { SCENE(names), SCENE(mapped_files), SCENE(locks),
					       SCENE(pipes), SCENE(sockets),	  SCENE(events),
					       { 0 } };

	return play_scenes(scenes, argc, argv);
}
