/* A circular doubly linked list, under Linux's names. A removed node is an empty list. */
#ifndef LIB_LIST_H
#define LIB_LIST_H

#include <lib/types.h>

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD_INIT(name)     \
	{                        \
		&(name), &(name) \
	}

static inline void list_init(struct list_head *list)
{
	list->next = list->prev = list;
}

static inline bool list_empty(const struct list_head *list)
{
	return READ_ONCE(list->next) == list;
}

static inline void list_add(struct list_head *node, struct list_head *after)
{
	node->next = after->next;
	node->prev = after;
	after->next->prev = node;
	after->next = node;
}

static inline void list_add_tail(struct list_head *node, struct list_head *before)
{
	list_add(node, before->prev);
}

static inline void list_del(struct list_head *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

#define list_first_entry(list, type, member) container_of((list)->next, type, member)

#define list_for_each_entry(entry, list, member)                                                   \
	for (entry = list_first_entry(list, __typeof__(*entry), member); &entry->member != (list); \
	     entry = list_first_entry(&entry->member, __typeof__(*entry), member))

#define list_for_each_entry_safe(entry, following, list, member)                       \
	for (entry = list_first_entry(list, __typeof__(*entry), member);               \
	     following = list_first_entry(&entry->member, __typeof__(*entry), member), \
	    &entry->member != (list);                                                  \
	     entry = following)

#endif
