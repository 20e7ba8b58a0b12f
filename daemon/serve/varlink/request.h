/* One Varlink message, from its bytes. */
#pragma once

#include "base/json.h"
#include "base/log.h"

struct varlink_request {
	cJSON *json; /* owns the rest */
	const char *method;
	cJSON *parameters; /* an object, or NULL */
	bool more;
	bool oneway;
	bool upgrade;
};

/* `message` is `length` bytes and a NUL. On failure too, the caller frees `json`. */
int varlink_request_parse(const char *message, size_t length, struct varlink_request *ret,
			  struct error *error);
