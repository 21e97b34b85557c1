/* The faults that the inject.link_* parameters cause in the network's frames. */
#ifndef NET_ROCE_INJECT_H
#define NET_ROCE_INJECT_H

#include <lego/drivers/virtio_net.h>
#include <lego/report.h>
#include <lego/rpc/link_faults.h>

#ifdef CONFIG_FAULT_INJECTION
void link_inject_init(void);

/* These two return false, and leave the frame to the caller, while no fault is set. */
bool link_inject_send(struct nic *nic, u8 *frame, u32 size);
bool link_inject_receive(struct nic *nic, u8 *frame, u32 size, link_deliver_t *deliver);

/* Adds a row for each kind of fault that has occurred. */
void link_inject_report(struct report *report);
#else
#define link_inject_init() ((void)0)
#define link_inject_send(nic, frame, size) false
#define link_inject_receive(nic, frame, size, deliver) false
#define link_inject_report(report) ((void)0)
#endif

#endif
