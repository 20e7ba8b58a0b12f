/* The Varlink interfaces, built in from their files so that what is served cannot drift. */
#pragma once

#include "base/json.h"
#include "base/log.h"

struct interface {
	const char *name;
	const char *description;
};

/* Up to one whose name is NULL. */
extern const struct interface interfaces[];

/* By the first `length` bytes of `name`. NULL if there is none. */
const struct interface *interface_find(const char *name, size_t length);

/*
 * Checks parameters against the method's declaration, and removes those that are null. Returns
 * the name of the first that is wrong, with the cause in `error`; or NULL.
 */
const char *interface_check(const struct interface *interface, const char *method, cJSON *given,
			    struct error *error);
