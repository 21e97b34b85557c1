/* kmalloc: a page of equal objects for each power of two up to 2 KiB, whole pages above that. */
#include <lego/panic.h>
#include <lego/profile.h>
#include <lego/spinlock.h>
#include <lib/string.h>

#include "page.h"

#define SMALLEST_OBJECT 16UL

struct size_class {
	spinlock_t lock; /* also guards its slabs' records */
	struct list_head with_room;
	u64 objects;
} __aligned(CACHE_LINE);

static struct size_class classes[PAGE_SHIFT];

static void put_object(struct page *slab, void *object)
{
	*(void **)object = slab->free_objects;
	slab->free_objects = object;
}

static bool add_slab(struct size_class *class, unsigned int order)
{
	char *memory = alloc_page();
	struct page *slab;

	if (!memory)
		return false;
	slab = virt_to_page(memory);
	*slab = (struct page){ .use = PAGE_SLAB, .order = order };
	for (size_t offset = 0; offset < PAGE_SIZE; offset += 1UL << order)
		put_object(slab, memory + offset);
	list_add(&slab->node, &class->with_room);
	return true;
}

static __always_inline void *allocate(unsigned int order)
{
	struct size_class *class;
	unsigned long flags;
	void *object = NULL;
	PROFILE_POINT(kmalloc);

	if (order >= PAGE_SHIFT)
		return alloc_pages(order - PAGE_SHIFT);
	class = &classes[order];
	spin_lock_irqsave(&class->lock, flags);
	if (!class->with_room.next)
		list_init(&class->with_room);
	if (!list_empty(&class->with_room) || add_slab(class, order)) {
		struct page *slab = list_first_entry(&class->with_room, struct page, node);

		object = slab->free_objects;
		slab->free_objects = *(void **)object;
		slab->objects_used++;
		class->objects++;
		if (!slab->free_objects)
			list_del(&slab->node);
	}
	spin_unlock_irqrestore(&class->lock, flags);
	return object;
}

void *kmalloc(size_t size)
{
	unsigned int order = 64 - __builtin_clzl(max(size, SMALLEST_OBJECT) - 1);

	if (panic_lets_through())
		return kmalloc_in_panic(max((int)order - PAGE_SHIFT, 0));
	return allocate(order);
}

void *kzalloc(size_t size)
{
	void *object = kmalloc(size);

	return object ? memset(object, 0, size) : NULL;
}

static void free_object(struct page *slab, void *object)
{
	struct size_class *class = &classes[slab->order];
	unsigned long flags;

	spin_lock_irqsave(&class->lock, flags);
	if (!slab->free_objects)
		list_add(&slab->node, &class->with_room);
	put_object(slab, object);
	class->objects--;
	if (!--slab->objects_used) {
		list_del(&slab->node);
		*slab = (struct page){ .use = PAGE_ALLOCATED };
		free_page(page_address(slab));
	}
	spin_unlock_irqrestore(&class->lock, flags);
}

void kfree(void *object)
{
	if (!object || unlikely(panic_in_progress()))
		return;
	if (virt_to_page(object)->use == PAGE_SLAB)
		free_object(virt_to_page(object), object);
	else
		free_pages(object);
}

u64 nr_kmalloc_objects(void)
{
	u64 objects = 0;

	for (size_t order = 0; order < ARRAY_SIZE(classes); order++)
		objects += READ_ONCE(classes[order].objects);
	return objects;
}

void *kgrow(void *old, size_t old_size, size_t size)
{
	void *grown = kzalloc(size);

	if (grown) {
		memcpy(grown, old, old_size);
		kfree(old);
	}
	return grown;
}

char *kstrndup(const char *text, size_t length)
{
	char *copy = kmalloc(length + 1);

	if (copy) {
		memcpy(copy, text, length);
		copy[length] = 0;
	}
	return copy;
}
