/* The linked list, held to an array. */
#include "unit.h"

#include <lib/list.h>

struct item {
	int value;
	struct list_head link;
};

static void random_changes_keep_the_order(void **state)
{
	struct item items[16], *item, *order[ARRAY_SIZE(items)];
	struct list_head list = LIST_HEAD_INIT(list);
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		list_init(&items[i].link);
	for (int round = 0; round < 5000; round++) {
		size_t at = 0;

		item = &random_of(items);
		while (at < count && order[at] != item)
			at++;
		assert_int_equal(list_empty(&item->link), at == count);
		if (at < count) {
			list_del(&item->link);
			memmove(order + at, order + at + 1, (--count - at) * sizeof(*order));
		} else if (random_below(2)) {
			list_add(&item->link, &list);
			memmove(order + 1, order, count++ * sizeof(*order));
			order[0] = item;
		} else {
			list_add_tail(&item->link, &list);
			order[count++] = item;
		}

		at = 0;
		list_for_each_entry(item, &list, link) {
			assert_ptr_equal(item, order[at++]);
			assert_ptr_equal(item->link.next->prev, &item->link);
		}
		assert_int_equal(at, count);
	}
}

static void safe_walk_may_free_each_entry(void **state)
{
	struct list_head list = LIST_HEAD_INIT(list);
	struct item *item, *following;
	int freed = 0;

	for (int i = 0; i < 3; i++) {
		item = malloc(sizeof(*item));
		item->value = i;
		list_add_tail(&item->link, &list);
	}
	list_for_each_entry_safe(item, following, &list, link) {
		assert_int_equal(item->value, freed++);
		list_del(&item->link);
		free(item);
	}
	assert_int_equal(freed, 3);
	assert_true(list_empty(&list));
}

UNIT_MAIN(CASE(random_changes_keep_the_order), CASE(safe_walk_may_free_each_entry))
