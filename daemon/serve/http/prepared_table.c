#include "daemon/serve/http/prepared_table.h"

static void add_labels(struct text *text, const label_array *labels)
{
	FOR_EACH(label, labels)
		if (label->kind != LABEL_CONTEXT && (label->kind != LABEL_USER || *label->value))
			exposition_label(text, label->name, label->value);
}

static void prepare_labels(struct prepared_table *prepared, const struct schema *schema,
			   size_t level)
{
	const struct schema_level *domains = &schema->levels.items[level];
	AUTO_TEXT struct text text = { 0 };

	if (prepared->labels[level])
		return;
	prepared->labels[level] = ARENA_NEW(&prepared->arena, struct piece, domains->domains.count);
	for (size_t i = 0; i < domains->domains.count; i++) {
		add_labels(&text, &domains->domains.items[i].labels);
		prepared->labels[level][i] = piece_keep(&prepared->arena, &text);
	}
}

static void prepare_family(struct prepared_table *prepared, const struct schema *schema,
			   enum exposition_format format, size_t position)
{
	const struct schema_event *event = &schema->events.items[position];
	struct family *family = &prepared->families[position];
	bool named = position < schema->named_events, gauge = event->kind == EVENT_GAUGE;
	AUTO_TEXT struct text text = { 0 };

	exposition_label(&text, named ? "event" : "pmu", event->name);
	family->label = piece_keep(&prepared->arena, &text);
	if (!named || !event->series)
		return;

	const char *name =
		arena_printf(&prepared->arena, "%s%s", event->series, gauge ? "" : "_total");

	family->name = (struct piece){ name, strlen(name) };
	if (event->untyped && format == FORMAT_OPENMETRICS)
		exposition_untyped_family(&text, name, event->help);
	else
		exposition_family(&text, format, name, gauge, event->help);
	family->header = piece_keep(&prepared->arena, &text);
	prepare_labels(prepared, schema, event->export_level);
}

static void prepare_facts(struct prepared_table *prepared, const struct schema *schema,
			  enum exposition_format format)
{
	AUTO_TEXT struct text text = { 0 };
	AUTO_TEXT struct text labels = { 0 };

	FOR_EACH(fact, &schema->facts) {
		if (fact == schema->facts.items || !streq(fact->name, fact[-1].name))
			exposition_family(&text, format, fact->name, true, fact->help);
		labels.length = 0;
		add_labels(&labels, &fact->labels);
		exposition_sample(&text, fact->name, &labels);
		text_add_integer(&text, fact->value);
		text_add_char(&text, '\n');
	}
	prepared->facts = piece_keep(&prepared->arena, &text);
}

size_t summary_level(const struct schema *schema)
{
	return schema->export_level == schema->system_level ? schema->system_level
							    : schema->history_level;
}

void prepared_table_update(struct prepared_table *prepared, const struct schema *schema,
			   enum exposition_format format)
{
	struct arena *arena = &prepared->arena;

	if (prepared->serial == schema->serial)
		return;
	arena_free(arena);
	prepared->serial = schema->serial;
	prepared->values = ARENA_NEW(arena, struct value, 2 * schema->rows.count);
	prepared->labels = ARENA_NEW(arena, struct piece *, schema->levels.count);
	prepared->families = ARENA_NEW(arena, struct family, schema->events.count);
	for (size_t i = 0; i < schema->events.count; i++)
		prepare_family(prepared, schema, format, i);
	prepare_labels(prepared, schema, summary_level(schema));
	prepare_facts(prepared, schema, format);
}
