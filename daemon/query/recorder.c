#include "daemon/query/recorder.h"

#include "base/host.h"
#include "daemon/query/status.h"
#include "daemon/store/names.h"

/* Each timeline's limit, in a table to which any user can add rows. */
#define SHARED_TIMELINE_LIMIT ((size_t)32 << 20)
/* If the wall clock is off by more than this, it was set or the machine slept. */
#define CLOCK_TOLERANCE (250 * MILLISECOND)
/* With ticks of a second, this leaves the disk two of the ten seconds that a crash may cost. */
#define FLUSH_INTERVAL (8250 * MILLISECOND)
/* A minute is summed unpacked, with a track for each row that its block has ever had. */
#define MOST_ENDED_ROWS 8192
#define LONGEST_BACKLOG 8

static uint64_t whole_microseconds(uint64_t time)
{
	return time - time % MICROSECOND;
}

static struct store *store_of(const struct recorder *recorder)
{
	return recorder->retention > 0 ? recorder->history.store : NULL;
}

/* Call it before the schema or the tracks change. */
static void add_time_to_minute(struct table_recorder *table)
{
	const index_array *tracks = table->tracks;

	for (size_t i = 0; table->unadded_time > 0 && i < tracks[TICKS].count; i++)
		if (tracks[TICKS].items[i] != NOT_FOUND)
			minute_add_time(&table->minute, table->schema, tracks[MINUTES].items[i],
					tick_domain(&table->tick, i), table->unadded_time);
	table->unadded_time = 0;
}

static void close_block(struct recorder *recorder, enum table_id table, enum resolution resolution)
{
	add_time_to_minute(&recorder->tables[table]);
	timeline_close(&recorder->history.timelines[table][resolution], store_of(recorder));
	recorder->tables[table].tracks[resolution].count = 0;
	recorder->tables[table].known_tracks[resolution].count = 0;
}

static void close_minute(struct recorder *recorder, enum table_id id)
{
	struct table_recorder *table = &recorder->tables[id];
	struct timeline *minutes = &recorder->history.timelines[id][MINUTES];

	if (table->minute.length == 0)
		return;
	add_time_to_minute(table);
	timeline_add_step(minutes, table->minute.length,
			  minute_finish(&table->minute, table->schema), NULL);
	minute_restart(&table->minute);
	if (timeline_is_full(minutes))
		close_block(recorder, id, MINUTES);
}

/* Opens a block if none is open, and returns how many tracks it has. */
static size_t find_tracks(struct recorder *recorder, enum table_id id, enum resolution resolution)
{
	struct timeline *timeline = &recorder->history.timelines[id][resolution];
	struct table_recorder *table = &recorder->tables[id];
	const struct schema *schema = table->schema;
	const index_array *known = &table->known_tracks[resolution];
	index_array *tracks = &table->tracks[resolution];

	if (!timeline->open)
		timeline_open(timeline,
			      (struct block_id){ recorder->stretch, id, resolution, table->time,
						 table->time },
			      &table->header, track_width(resolution, schema));
	if (tracks->count > 0)
		return timeline->record_of_track.count;
	FOR_EACH(domain, &schema->levels.items[schema->history_level].domains) {
		size_t track = known->count > 0 ? known->items[tracks->count] : NOT_FOUND;

		if (track == NOT_FOUND && !domain->unused)
			track = timeline_track(timeline, domain);
		*ARRAY_PUSH(NULL, tracks) = track;
	}
	return timeline->record_of_track.count;
}

/* A tick belongs to the minute of the clock that its middle lies in. */
static void choose_minute(struct recorder *recorder, enum table_id id, uint64_t length)
{
	struct table_recorder *table = &recorder->tables[id];
	size_t rows = table->schema->levels.items[table->schema->history_level].domains.count;
	uint64_t number = (table->time + length / 2) / MINUTE;

	if (number != table->minute.number)
		close_minute(recorder, id);
	if (recorder->history.timelines[id][MINUTES].record_of_track.count >
	    rows + MOST_ENDED_ROWS) {
		close_minute(recorder, id);
		close_block(recorder, id, MINUTES);
	}
	minute_set_tracks(&table->minute, table->schema, find_tracks(recorder, id, MINUTES));
	table->minute.number = number;
}

/* A store that keeps up has all but the open block. The peaks need a minute in any case. */
static uint64_t time_in_memory(const struct recorder *recorder)
{
	return recorder->store_keeps_up ? MINUTE : MAX(recorder->retention, MINUTE);
}

static void pack_tick(struct recorder *recorder, enum table_id id, struct backlog_tick tick,
		      const struct backlog_entry *entries)
{
	struct timeline *ticks = &recorder->history.timelines[id][TICKS];
	struct table_recorder *table = &recorder->tables[id];
	bool keeps_minutes = recorder->retention > 0;

	if (keeps_minutes)
		choose_minute(recorder, id, tick.length);
	if (table->tracks[TICKS].count == 0)
		tick_lay_out(&table->tick, table->schema, &table->tracks[TICKS],
			     find_tracks(recorder, id, TICKS));
	tick_set(&table->tick, entries, tick.entry_count);
	timeline_add_step(ticks, tick.length, table->tick.numbers,
			  tick_is_first(&table->tick) ? NULL : table->tick.touched);
	if (keeps_minutes) {
		minute_add_tick(&table->minute, table->schema, table->tracks[MINUTES].items,
				entries, tick, &table->tick);
		table->unadded_time += tick.length;
	}
	table->time += tick.length;
	if (timeline_is_full(ticks))
		close_block(recorder, id, TICKS);
}

static void pack_backlog(struct recorder *recorder, enum table_id id)
{
	struct timeline *timelines = recorder->history.timelines[id];
	struct backlog *backlog = &recorder->tables[id].backlog;
	size_t packed = 0;

	if (backlog->ticks.count == 0)
		return;
	FOR_EACH(tick, &backlog->ticks) {
		pack_tick(recorder, id, *tick, backlog->entries.items + packed);
		packed += tick->entry_count;
	}
	backlog->ticks.count = backlog->entries.count = 0;

	size_t limit = recorder->tables[id].schema->row_limit ? SHARED_TIMELINE_LIMIT : SIZE_MAX;

	timeline_expire(&timelines[TICKS], time_in_memory(recorder), limit);
	timeline_expire(&timelines[MINUTES], store_of(recorder) ? recorder->retention : DAY, limit);
}

struct history *recorder_history(struct recorder *recorder)
{
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		pack_backlog(recorder, table);
	return &recorder->history;
}

static void close_blocks(struct recorder *recorder, enum table_id table)
{
	pack_backlog(recorder, table);
	close_minute(recorder, table);
	close_block(recorder, table, TICKS);
	close_block(recorder, table, MINUTES);
}

/* Returns whether any event's state is not that of the last tick. */
static bool update_statuses(struct table_recorder *table, const struct frame *frame,
			    const struct schema *schema)
{
	size_t count = schema->events.count;
	struct status *statuses = (void *)text_reserve(&table->statuses, count * sizeof(*statuses));
	bool changed = schema != table->schema;

	for (size_t i = 0; i < count && !changed; i++)
		changed = statuses[i].state != event_state(frame, &schema->events.items[i]);
	for (size_t i = 0; i < count && changed; i++) {
		const struct schema_event *event = &schema->events.items[i];

		statuses[i] = (struct status){ .state = STATE_OK };
		if (event_state(frame, event) != STATE_OK)
			statuses[i] = event_status(frame, event);
	}
	return changed;
}

/* Where two schemas have one base, a row that both have is described alike, and keeps its track. */
static void keep_tracks(struct table_recorder *table, enum resolution resolution,
			const struct schema *schema)
{
	index_array *tracks = &table->tracks[resolution], *known = &table->known_tracks[resolution];
	size_t old = 0, old_count = tracks->count;

	tracks->count = known->count = 0;
	if (old_count == 0 || !schema->base || schema->base != table->schema->base)
		return;

	const struct row *old_rows = table->schema->rows.items;

	FOR_EACH(row, &schema->rows) {
		while (old < old_count && old_rows[old].key < row->key)
			old++;

		bool stays = old < old_count && old_rows[old].key == row->key;

		*ARRAY_PUSH(NULL, known) = stays ? tracks->items[old] : NOT_FOUND;
	}
}

/* Rows may come and go within a block. Other events, or other states of them, need a new one. */
static void follow_schema(struct recorder *recorder, enum table_id id, const struct frame *frame)
{
	struct table_recorder *table = &recorder->tables[id];
	const struct schema *schema = frame->tables[id].schema;
	struct text header = { 0 };

	if (!update_statuses(table, frame, schema))
		return;
	pack_backlog(recorder, id);
	add_time_to_minute(table);
	table->backlog.needs_all_cells = true;
	names_write_header(&header, schema, host_name().text, (const void *)table->statuses.data);
	if (header.length != table->header.length ||
	    memcmp(header.data, table->header.data, header.length) != 0)
		close_blocks(recorder, id);
	text_free(&table->header);
	table->header = header;
	keep_tracks(table, TICKS, schema);
	keep_tracks(table, MINUTES, schema);
	schema_hold(&table->schema, schema);
}

static void record_table(struct recorder *recorder, enum table_id id, struct window window,
			 uint64_t length)
{
	struct table_recorder *table = &recorder->tables[id];

	follow_schema(recorder, id, window.to);
	if (table->backlog.ticks.count == 0)
		table->time = recorder->time;
	backlog_add(&table->backlog, window, id, (const void *)table->statuses.data, length);
	if (table->backlog.ticks.count == LONGEST_BACKLOG)
		pack_backlog(recorder, id);
}

static bool is_wanted(const struct recorder *recorder, const struct schema *schema)
{
	if (schema->status.state != STATE_OK || schema->events.count == 0)
		return false;
	FOR_EACH(event, &schema->events)
		if (event->peak)
			return true;
	return recorder->retention > 0;
}

/* The tick that holds a sleep has the time awake, and ends when its frame does. */
static void follow_clock(struct recorder *recorder, struct window window, uint64_t length)
{
	const struct frame *frame = window.to;
	uint64_t start = whole_microseconds(frame->wall_time - MIN(length, frame->wall_time));
	struct store *store = recorder->history.store;

	if (MAX(start, recorder->time) - MIN(start, recorder->time) <= CLOCK_TOLERANCE &&
	    recorder->stretch > 0)
		return;
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		close_blocks(recorder, table);

	/* A number is skipped where time really went unrecorded. */
	bool continues = recorder->time > 0 && frame->slept - window.from->slept <= CLOCK_TOLERANCE;

	recorder->stretch += continues ? 1 : 2;
	recorder->stretch = MAX(recorder->stretch, store ? store_first_stretch(store) : 0);
	recorder->time = start;
}

uint64_t recorder_flush_deadline(const struct recorder *recorder)
{
	return store_of(recorder) ? recorder->flush_time + FLUSH_INTERVAL : UINT64_MAX;
}

static void flush_if_due_within(struct recorder *recorder, const struct frame *last, uint64_t time)
{
	if (last->time + time <= recorder_flush_deadline(recorder))
		return;
	recorder->store_keeps_up = store_status(recorder->history.store).queued == 0;
	history_flush(recorder_history(recorder));
	recorder->flush_time = last->time;
}

void recorder_flush_early(struct recorder *recorder)
{
	if (recorder->last)
		flush_if_due_within(recorder, recorder->last, FLUSH_INTERVAL / 3);
}

static void record_window(struct recorder *recorder, struct window window)
{
	uint64_t length =
		whole_microseconds(window.to->time) - whole_microseconds(window.from->time);

	follow_clock(recorder, window, length);
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		if (is_wanted(recorder, window.to->tables[table].schema))
			record_table(recorder, table, window, length);
		else
			close_blocks(recorder, table);
	recorder->time += length;
	/* The next tick will be about as long as this one. */
	flush_if_due_within(recorder, window.to, length);
}

void recorder_add(struct recorder *recorder, const struct frame *frame, uint64_t retention)
{
	if (recorder->last && (retention > 0) != (recorder->retention > 0))
		recorder_clear(recorder);
	if (recorder->last && frame->time < recorder->last->time + MICROSECOND)
		return;
	if (retention != recorder->retention)
		recorder_history(recorder);
	recorder->retention = retention;
	if (recorder->last)
		record_window(recorder, (struct window){ recorder->last, frame });
	frame_hold(&recorder->last, frame);
}

void recorder_clear(struct recorder *recorder)
{
	for (enum table_id id = 0; id < TABLE_COUNT; id++) {
		struct table_recorder *table = &recorder->tables[id];

		close_blocks(recorder, id);
		for (size_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++) {
			timeline_clear(&recorder->history.timelines[id][resolution]);
			free(table->tracks[resolution].items);
			free(table->known_tracks[resolution].items);
		}
		schema_hold(&table->schema, NULL);
		text_free(&table->statuses);
		text_free(&table->header);
		backlog_free(&table->backlog);
		tick_free(&table->tick);
		minute_free(&table->minute);
		*table = (struct table_recorder){ 0 };
	}
	if (store_of(recorder))
		store_commit(recorder->history.store);
	frame_hold(&recorder->last, NULL);
	recorder->store_keeps_up = false;
	recorder->time = recorder->retention = 0;
}
