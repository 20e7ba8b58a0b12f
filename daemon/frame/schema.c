#include "daemon/frame/schema.h"

#include "base/lookup.h"

const struct schema_event *schema_wait_histogram(const struct schema *schema)
{
	FOR_EACH(event, &schema->events)
		if (event->bucket_count > 0)
			return event;
	return NULL;
}

uint64_t column_new_id(void)
{
	static uint64_t last;

	return ++last;
}

struct schema *schema_new(const char *name)
{
	static _Atomic uint64_t serials;
	struct schema *schema = xcalloc(1, sizeof(*schema));

	schema->name = name;
	schema->serial = ++serials;
	schema->system_level = NO_LEVEL;
	return schema;
}

void schema_hold(const struct schema **holder, const struct schema *schema)
{
	struct schema *old = (struct schema *)*holder;

	if (schema)
		((struct schema *)schema)->holders++;
	*holder = schema;
	if (old && --old->holders == 0) {
		schema_hold(&old->base, NULL);
		arena_free(&old->arena);
		free(old);
	}
}

const char *schema_copy_string(struct schema *schema, const char *string)
{
	return arena_strdup_or_null(&schema->arena, string);
}

struct status schema_copy_status(struct schema *schema, struct status status)
{
	return (struct status){ status.state, schema_copy_string(schema, status.reason),
				schema_copy_string(schema, status.remedy) };
}

void schema_add_label(struct schema *schema, label_array *labels, struct label label)
{
	if (label.kind == LABEL_USER)
		label.name = schema_copy_string(schema, label.name);
	label.value = schema_copy_string(schema, label.value);
	*ARRAY_PUSH(&schema->arena, labels) = label;
}

struct fact *schema_add_fact(struct schema *schema, const char *name, const char *help,
			     uint64_t value)
{
	struct fact *fact = ARRAY_PUSH(&schema->arena, &schema->facts);

	*fact = (struct fact){ .name = name, .help = help, .value = value };
	return fact;
}

static int compare_with_row(const void *key, const void *row)
{
	return compare_u64(key, &((const struct row *)row)->key);
}

size_t schema_find_row(const struct schema *schema, uint64_t key)
{
	const struct row *row = bsearch(&key, schema->rows.items, schema->rows.count, sizeof(*row),
					compare_with_row);

	return row ? (size_t)(row - schema->rows.items) : NOT_FOUND;
}
