/* Memory that never fails, lists that grow, and a hash table. */
#ifndef EXACT_SUPPORT_H
#define EXACT_SUPPORT_H

#include <lib/types.h>

struct list {
	void **items;
	size_t count, room;
};

/* All zeros is empty. A value of NULL is as good as no entry. */
struct table {
	struct table_entry *entries;
	size_t count, room;
};

/* Ends QEMU: a profile that went on would be wrong. */
__noreturn __printf(1, 2) void die(const char *fmt, ...);

/* Both zero the new bytes. */
void *allocate(size_t size);
void *enlarge(void *old, size_t old_size, size_t size);

void list_add(struct list *list, void *item);

#define list_for_each(item, list)                                                                  \
	for (size_t at_##item = 0; at_##item < (list).count && ((item) = (list).items[at_##item]); \
	     at_##item++)

/* The value's place, which holds until the next call. `first` must not be 0. */
void **table_slot(struct table *table, u64 first, u64 second);
void *table_get(const struct table *table, u64 first, u64 second);

/* From 1 on. Those that were given back come first, so they stay small. */
struct numbers {
	u64 last;
	struct list free;
};

static inline u64 take_number(struct numbers *numbers)
{
	return numbers->free.count ? (u64)numbers->free.items[--numbers->free.count] :
				     ++numbers->last;
}

static inline void give_number_back(struct numbers *numbers, u64 number)
{
	list_add(&numbers->free, (void *)number);
}

#endif
