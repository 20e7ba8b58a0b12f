#include "daemon/store/history.h"

#include "daemon/store/names.h"

enum {
	/* A query decodes a block from its start, and each block repeats the names. */
	TICKS_IN_BLOCK = 600,
	MINUTES_IN_BLOCK = 120,
	USUAL_BLOCK_LIMIT = 128 << 10,
	LARGEST_BLOCK = 4 << 20,
};

/* A query may still be reading it. */
static struct block *own_open_block(struct timeline *timeline)
{
	struct block *shared = timeline->open;

	if (shared->holders > 1) {
		timeline->open = block_copy(shared);
		block_release(shared);
	}
	return timeline->open;
}

void timeline_open(struct timeline *timeline, struct block_id id, const struct text *header,
		   size_t width)
{
	timeline->open = block_copy(&(struct block){ .id = id, .names = *header });
	timeline->packer = (struct packer){ .width = width, .skippable = id.resolution == MINUTES };
}

size_t timeline_track(struct timeline *timeline, const struct domain *domain)
{
	struct text *names = &own_open_block(timeline)->names;
	size_t track = lookup_intern(&timeline->track_of_key, &timeline->arena, domain->key);
	index_array *records = &timeline->record_of_track;
	size_t start = names->length;

	names_write_domain(names, domain);
	if (track == records->count)
		*ARRAY_PUSH(&timeline->arena, records) = start;
	else if (memcmp(names->data + records->items[track], names->data + start,
			names->length - start) == 0)
		names->length = start;
	else
		records->items[track] = start;
	return track;
}

void timeline_add_step(struct timeline *timeline, uint64_t length, const int64_t *numbers,
		       const uint64_t *touched)
{
	struct block *block = own_open_block(timeline);

	pack_step(&timeline->packer, &block->numbers, length / MICROSECOND, numbers, touched,
		  timeline->record_of_track.count);
	block->id.end += length;
	timeline->step_count++;
}

bool timeline_is_full(const struct timeline *timeline)
{
	const struct block *block = timeline->open;
	size_t step_limit = block->id.resolution == TICKS ? TICKS_IN_BLOCK : MINUTES_IN_BLOCK;

	if (timeline->step_count == 0)
		return false;
	return timeline->step_count >= step_limit || block_size(block) >= LARGEST_BLOCK ||
	       block->numbers.length >= MAX(USUAL_BLOCK_LIMIT, 2 * block->names.length);
}

void timeline_close(struct timeline *timeline, struct store *store)
{
	if (!timeline->open)
		return;
	if (timeline->step_count > 0) {
		/* The copy has no room to spare. */
		*ARRAY_PUSH(NULL, &timeline->full) = block_copy(timeline->open);
		if (store)
			store_add(store, timeline->open, &(struct block_mark){ 0 });
	}
	block_release(timeline->open);
	packer_free(&timeline->packer);
	arena_free(&timeline->arena);
	*timeline = (struct timeline){ .full = timeline->full };
}

size_t timeline_size(const struct timeline *timeline)
{
	size_t size = timeline->open ? block_size(timeline->open) : 0;

	FOR_EACH(block, &timeline->full)
		size += block_size(*block);
	return size;
}

void timeline_expire(struct timeline *timeline, uint64_t retention, size_t size_limit)
{
	const struct block **blocks = timeline->full.items;
	uint64_t length = timeline->open ? timeline->open->id.end - timeline->open->id.start : 0;
	size_t dropped = timeline->full.count, size = 0;

	for (; dropped > 0 && length < retention && size < size_limit; dropped--) {
		length += blocks[dropped - 1]->id.end - blocks[dropped - 1]->id.start;
		size += block_size(blocks[dropped - 1]);
	}
	if (dropped == 0)
		return;
	for (size_t i = 0; i < dropped; i++)
		block_release(blocks[i]);
	timeline->full.count -= dropped;
	memmove(blocks, blocks + dropped, timeline->full.count * sizeof(const struct block *));
}

void timeline_clear(struct timeline *timeline)
{
	timeline_expire(timeline, 0, 0);
	free(timeline->full.items);
	*timeline = (struct timeline){ 0 };
}

void history_flush(struct history *history)
{
	if (!history->store)
		return;
	for (size_t table = 0; table < TABLE_COUNT; table++)
		for (size_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++) {
			struct timeline *timeline = &history->timelines[table][resolution];

			if (timeline->step_count > 0)
				store_add(history->store, timeline->open, &timeline->stored);
		}
	store_commit(history->store);
}
