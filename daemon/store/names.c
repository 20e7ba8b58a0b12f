#include "daemon/store/names.h"

#include <math.h>

enum field_type {
	FIELD_STRING,
	FIELD_FLAG,
	FIELD_SIZE,
	FIELD_REAL,
};

/* A member that is written as it is. One that is zero or NULL is left out. */
struct field {
	const char *name;
	enum field_type type;
	size_t offset;
};

#define FIELD(structure, member, type) { #member, type, offsetof(struct structure, member) }

static const struct field table_fields[] = {
	FIELD(schema, named_events, FIELD_SIZE),
	FIELD(schema, row_limit, FIELD_SIZE),
	{ 0 },
};

static const struct field event_fields[] = {
	FIELD(schema_event, name, FIELD_STRING),
	FIELD(schema_event, unit, FIELD_STRING),
	FIELD(schema_event, scale, FIELD_REAL),
	FIELD(schema_event, first_part, FIELD_SIZE),
	FIELD(schema_event, part_count, FIELD_SIZE),
	FIELD(schema_event, first_bucket, FIELD_SIZE),
	{ 0 },
};

static const struct field metric_fields[] = {
	FIELD(schema_metric, name, FIELD_STRING),
	FIELD(schema_metric, unit, FIELD_STRING),
	FIELD(schema_metric, help, FIELD_STRING),
	FIELD(schema_metric, reason, FIELD_STRING),
	FIELD(schema_metric, needs_all_cpus, FIELD_FLAG),
	FIELD(schema_metric, narrowed, FIELD_FLAG),
	{ 0 },
};

static const struct field domain_fields[] = {
	FIELD(domain, name, FIELD_STRING),
	FIELD(domain, cpus, FIELD_STRING),
	FIELD(domain, left_out, FIELD_STRING),
	FIELD(domain, gone, FIELD_FLAG),
	{ 0 },
};

/* Enumerations are written as words, so that their order in the code is no part of the format. */
static const char *const label_kinds[] = {
	[LABEL_NUMBER] = "number_label",
	[LABEL_TEXT] = "text_label",
	[LABEL_CONTEXT] = "context_label",
	[LABEL_USER] = "user_label",
};

static const char *const event_kinds[] = {
	[EVENT_COUNTER] = "counter",
	[EVENT_GAUGE] = "gauge",
	[EVENT_SIZE] = "size",
};

static const char *const step_kinds[] = {
	[FORMULA_NUMBER] = "number",
	[FORMULA_NAME] = "input",
	[FORMULA_WINDOW] = "seconds",
	[FORMULA_IF] = "if",
	[FORMULA_ADD] = "add",
	[FORMULA_SUBTRACT] = "subtract",
	[FORMULA_MULTIPLY] = "multiply",
	[FORMULA_DIVIDE] = "divide",
	[FORMULA_MODULO] = "modulo",
	[FORMULA_MIN] = "min",
	[FORMULA_MAX] = "max",
	[FORMULA_LESS] = "less",
	[FORMULA_GREATER] = "greater",
	[FORMULA_AND] = "and",
	[FORMULA_OR] = "or",
	[FORMULA_XOR] = "xor",
};

static void put_string(struct text *out, const char *name, const char *value)
{
	text_add(out, name);
	text_add_char(out, '=');
	text_append(out, value, strlen(value) + 1);
}

static void put_integer(struct text *out, const char *name, uint64_t value)
{
	text_add(out, name);
	text_add_char(out, '=');
	text_add_integer(out, value);
	text_add_char(out, '\0');
}

static void put_fields(struct text *out, const struct field *field, const void *structure)
{
	for (; field->name; field++) {
		const void *member = (const char *)structure + field->offset;

		if (field->type == FIELD_STRING && *(const char *const *)member)
			put_string(out, field->name, *(const char *const *)member);
		else if (field->type == FIELD_FLAG && *(const bool *)member)
			put_integer(out, field->name, 1);
		else if (field->type == FIELD_SIZE && *(const size_t *)member)
			put_integer(out, field->name, *(const size_t *)member);
		else if (field->type == FIELD_REAL)
			text_printf(out, "%s=%.17g%c", field->name, *(const double *)member, '\0');
	}
}

static void put_event(struct text *out, const struct schema_event *event, struct status status)
{
	put_string(out, "event", event->key);
	put_string(out, "kind", event_kinds[event->kind]);
	put_string(out, "state", state_names[status.state]);
	if (status.reason)
		put_string(out, "reason", status.reason);
	put_fields(out, event_fields, event);
	for (size_t i = 0; i + 1 < event->bucket_count; i++)
		put_integer(out, "bucket_bound", event->bucket_bounds[i]);
}

static void put_metric(struct text *out, const struct schema_metric *metric)
{
	put_string(out, "metric", metric->key);
	put_fields(out, metric_fields, metric);
	FOR_EACH(input, &metric->inputs)
		put_integer(out, "input", *input);
	FOR_EACH(step, &metric->steps)
		text_printf(out, "step=%s %.17g %zu %zu %zu%c", step_kinds[step->kind],
			    step->number, step->operands[0], step->operands[1], step->operands[2],
			    '\0');
}

void names_write_header(struct text *out, const struct schema *schema, const char *host,
			const struct status *statuses)
{
	put_string(out, "host", host);
	put_fields(out, table_fields, schema);
	for (size_t i = 0; i < schema->events.count; i++)
		put_event(out, &schema->events.items[i], statuses[i]);
	FOR_EACH(metric, &schema->metrics)
		put_metric(out, metric);
	text_add_char(out, '\0');
}

void names_write_domain(struct text *out, const struct domain *domain)
{
	put_string(out, "domain", domain->key);
	put_fields(out, domain_fields, domain);
	put_integer(out, "cpu_count", domain->counted[LEVEL_CPU]);
	FOR_EACH(label, &domain->labels) {
		text_add(out, label_kinds[label->kind]);
		text_add_char(out, '=');
		put_string(out, label->name, label->value);
	}
	text_add_char(out, '\0');
}

size_t names_record_length(const struct text *names, size_t offset)
{
	if (offset >= names->length || names->data[offset] == '\0')
		return 0;

	const char *start = names->data + offset;
	const char *end = memmem(start, names->length - offset, "\0", 2);

	return end ? (size_t)(end - start) + 2 : 0;
}

const char *names_domain_key(const char *record)
{
	return after_prefix(record, "domain=");
}

#define FOR_EACH_STRING(string, record) \
	for (const char *string = (record); *string; string += strlen(string) + 1)

static const char *value_of(const char *string, const char *name)
{
	const char *rest = after_prefix(string, name);

	return rest && *rest == '=' ? rest + 1 : NULL;
}

/* The position of the word that `string` starts with, or `count`. */
static size_t find_word(const char *const *words, size_t count, const char *string)
{
	for (size_t i = 0; i < count; i++) {
		const char *rest = words[i] ? after_prefix(string, words[i]) : NULL;

		if (rest && strchr(" =", *rest))
			return i;
	}
	return count;
}

/* A field that is not known is passed over, so that a later release can add some. */
static void get_field(struct schema *schema, const char *string, const struct field *field,
		      void *structure)
{
	for (; field->name; field++) {
		const char *value = value_of(string, field->name);
		void *member = (char *)structure + field->offset;

		if (!value)
			continue;
		if (field->type == FIELD_STRING)
			*(const char **)member = schema_copy_string(schema, value);
		else if (field->type == FIELD_FLAG)
			*(bool *)member = true;
		else if (field->type == FIELD_SIZE)
			*(size_t *)member = strtoull(value, NULL, 10);
		else
			*(double *)member = strtod(value, NULL);
	}
}

struct header_reader {
	struct schema *schema;
	struct schema_event *event;   /* the one being read, or NULL */
	struct schema_metric *metric; /* the same */
	ARRAY(uint64_t) bounds;	      /* the event's */
	struct status *status;	      /* the event's */
	bool failed;
};

static void start_event(struct header_reader *reader, const char *key)
{
	struct schema *schema = reader->schema;
	struct event_health *health = ARENA_NEW(&schema->arena, struct event_health, 1);

	*reader = (struct header_reader){ schema, ARRAY_PUSH(&schema->arena, &schema->events),
					  .status = &health->planned, .failed = reader->failed };
	*reader->event =
		(struct schema_event){ .name = key, .key = key, .unit = "", .health = health };
}

static void start_metric(struct header_reader *reader, const char *key)
{
	struct schema *schema = reader->schema;

	reader->event = NULL;
	reader->metric = ARRAY_PUSH(&schema->arena, &schema->metrics);
	*reader->metric = (struct schema_metric){ .name = key, .key = key, .unit = "" };
}

static void get_event_field(struct header_reader *reader, const char *string)
{
	struct schema_event *event = reader->event;
	const char *value;

	if ((value = value_of(string, "kind"))) {
		event->kind = (enum event_kind)find_word(event_kinds, LENGTH(event_kinds), value);
		reader->failed |= event->kind == LENGTH(event_kinds);
	} else if ((value = value_of(string, "state"))) {
		size_t state = find_word(state_names, STATE_COUNT, value);

		reader->status->state = state < STATE_COUNT ? (enum state)state : STATE_NOT_COUNTED;
	} else if ((value = value_of(string, "reason"))) {
		reader->status->reason = schema_copy_string(reader->schema, value);
	} else if ((value = value_of(string, "bucket_bound"))) {
		*ARRAY_PUSH(&reader->schema->arena, &reader->bounds) = strtoull(value, NULL, 10);
		event->bucket_bounds = reader->bounds.items;
		event->bucket_count = reader->bounds.count + 1;
	} else {
		get_field(reader->schema, string, event_fields, event);
	}
}

static void get_step(struct header_reader *reader, const char *value)
{
	struct schema_metric *metric = reader->metric;
	size_t kind = find_word(step_kinds, LENGTH(step_kinds), value);
	size_t earlier = metric->steps.count, used = kind == FORMULA_IF ? 3 : 2;
	struct formula_step *step = ARRAY_PUSH(&reader->schema->arena, &metric->steps);
	char *next;

	step->kind = (enum formula_kind)kind;
	step->number = strtod(value + strcspn(value, " "), &next);
	for (size_t i = 0; i < LENGTH(step->operands); i++)
		step->operands[i] = strtoull(next, &next, 10);
	if (kind == LENGTH(step_kinds))
		reader->failed = true;
	else if (kind == FORMULA_NAME)
		reader->failed |= step->operands[0] >= metric->inputs.count;
	else if (kind != FORMULA_NUMBER && kind != FORMULA_WINDOW)
		for (size_t i = 0; i < used; i++)
			reader->failed |= step->operands[i] >= earlier;
}

static void get_metric_field(struct header_reader *reader, const char *string)
{
	const char *value;

	if ((value = value_of(string, "input"))) {
		size_t input = strtoull(value, NULL, 10);

		*ARRAY_PUSH(&reader->schema->arena, &reader->metric->inputs) = input;
		reader->failed |= input >= reader->schema->events.count;
	} else if ((value = value_of(string, "step"))) {
		get_step(reader, value);
	} else {
		get_field(reader->schema, string, metric_fields, reader->metric);
	}
}

/* Parts and buckets are inner events that come after their owner, and have none of their own. */
static bool are_inner_events(const struct schema *schema, size_t first, size_t count)
{
	size_t total = schema->events.count;

	return count == 0 ||
	       (first >= schema->named_events && first <= total && count <= total - first);
}

static bool check_events(struct schema *schema)
{
	if (schema->named_events > schema->events.count)
		return false;
	for (size_t i = 0; i < schema->events.count; i++) {
		struct schema_event *event = &schema->events.items[i];

		if (i >= schema->named_events)
			event->part_count = event->bucket_count = 0;
		if (!isfinite(event->scale) ||
		    !are_inner_events(schema, event->first_part, event->part_count) ||
		    !are_inner_events(schema, event->first_bucket, event->bucket_count))
			return false;
	}
	return true;
}

bool names_read_header(const char *header, struct schema *schema, const char **ret_host)
{
	struct header_reader reader = { .schema = schema };
	const char *value;

	*ret_host = "";
	FOR_EACH_STRING(string, header) {
		if ((value = value_of(string, "host"))) {
			*ret_host = schema_copy_string(schema, value);
		} else if ((value = value_of(string, "event"))) {
			start_event(&reader, schema_copy_string(schema, value));
		} else if ((value = value_of(string, "metric"))) {
			start_metric(&reader, schema_copy_string(schema, value));
		} else if (reader.event) {
			get_event_field(&reader, string);
		} else if (reader.metric) {
			get_metric_field(&reader, string);
		} else {
			get_field(schema, string, table_fields, schema);
		}
	}
	return !reader.failed && check_events(schema);
}

/* Outputs write a label's name, and a number, without escaping them. */
static void get_label(struct schema *schema, struct domain *domain, enum label_kind kind,
		      const char *pair)
{
	size_t length = strspn(pair, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				     "0123456789_");
	const char *value = pair + length + 1;

	if (pair[length] != '=')
		return;
	if (kind == LABEL_NUMBER || kind == LABEL_CONTEXT)
		value = arena_printf(&schema->arena, "%ld", strtol(value, NULL, 10));
	else
		value = schema_copy_string(schema, value);
	*ARRAY_PUSH(&schema->arena, &domain->labels) =
		(struct label){ arena_strndup(&schema->arena, pair, length), value, kind };
}

void names_read_domain(const char *record, struct schema *schema, struct domain *ret)
{
	*ret = (struct domain){ .key = schema_copy_string(schema, names_domain_key(record)),
				.cpus = "" };
	FOR_EACH_STRING(string, record) {
		size_t kind = find_word(label_kinds, LENGTH(label_kinds), string);
		const char *value;

		if (kind < LENGTH(label_kinds) && (value = value_of(string, label_kinds[kind])))
			get_label(schema, ret, (enum label_kind)kind, value);
		else if ((value = value_of(string, "cpu_count")))
			ret->counted[LEVEL_CPU] = (unsigned)strtoul(value, NULL, 10);
		else
			get_field(schema, string, domain_fields, ret);
	}
}
