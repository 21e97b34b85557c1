obj-y += devices.o epoll.o eventfd.o file.o inode.o locks.o namei.o pipe.o poll.o procfs.o procfs_process.o
obj-y += regular.o ring.o save.o socket.o socket_io.o stdio.o tree.o
obj-y += sys_descriptor.o sys_io.o sys_name.o sys_stat.o
