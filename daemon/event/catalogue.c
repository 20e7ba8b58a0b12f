#include "daemon/event/catalogue.h"

#include "daemon/event/generic.h"

struct resolver *resolver_new(const struct machine *machine, const char *tables)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));
	struct arena *arena = &resolver->arena;

	resolver->machine = machine;
	resolver->devices = sysfs_open(machine->sysfs, "bus/event_source/devices");
	resolver->tracepoints = (struct tracepoints){ .sysfs = machine->sysfs, .arena = arena };
	resolver->tables_path = arena_strdup(arena, tables ?: "");
	FOR_EACH (pmu, &machine->pmus) {
		struct source *source = ARENA_NEW(arena, struct source, 1);

		*source = source_make(pmu, &resolver->devices, arena);
		*ARRAY_PUSH(arena, &resolver->sources) = source;
		if (pmu->kind == PMU_CORE)
			*ARRAY_PUSH(arena, &resolver->cores) = source;
	}
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	sysfs_close(&resolver->devices);
	arena_free(&resolver->arena);
	free(resolver);
}

struct source *catalogue_source(const struct resolver *resolver, uint32_t type)
{
	FOR_EACH (source, &resolver->sources)
		if ((*source)->pmu->type == type)
			return *source;
	return NULL;
}

int catalogue_find(UNUSED struct resolver *resolver, UNUSED enum origin origin,
		   struct source *source, const char *name, const struct alias **ret,
		   UNUSED struct error *error)
{
	*ret = source_alias(source, name);
	return 0;
}

void catalogue_list_aliases(UNUSED struct resolver *resolver, struct source *source,
			    catalogue_visitor *visit, void *context)
{
	FOR_EACH (name, source_alias_names(source))
		visit(context, *name, "pmu", "");
}

/* A family's boxes are listed as one. An alias is described by its terms. */
static void list_kernel_aliases(struct resolver *resolver, catalogue_visitor *visit, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct lookup seen = { 0 };

	FOR_EACH (each, &resolver->sources) {
		struct source *source = *each;

		FOR_EACH (alias, source_alias_names(source)) {
			const char *name = arena_printf(&arena, "%s/%s/", source->family, *alias);

			if (lookup_get(&seen, name) != NOT_FOUND)
				continue;
			lookup_set(&seen, &arena, name, 0);
			visit(context, name, "pmu", source_alias(source, *alias)->terms);
		}
	}
}

static void list_tracepoints(struct resolver *resolver, catalogue_visitor *visit, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	tracepoint_array all = { 0 };

	if (tracepoints_open(&resolver->tracepoints, &arena).state == STATE_OK)
		tracepoints_match(&resolver->tracepoints, "*", "*", &arena, &all);
	FOR_EACH (each, &all)
		visit(context, arena_printf(&arena, "%s:%s", each->system, each->name),
		      "tracepoint", "");
}

int resolver_list(struct resolver *resolver, bool tracepoints, catalogue_visitor *visit,
		  void *context, UNUSED struct error *error)
{
	generic_list(false, visit, context);
	list_kernel_aliases(resolver, visit, context);
	if (tracepoints)
		list_tracepoints(resolver, visit, context);
	return 0;
}
