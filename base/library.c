#include "base/library.h"

#include <dlfcn.h>

void *library_load(const char *file, const struct library_symbol *symbols, size_t count,
		   struct error *error)
{
	void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);

	if (!handle) {
		error_set(error, "%s", dlerror());
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		void *address = dlsym(handle, symbols[i].name);

		if (!address) {
			error_set(error, "%s has no %s", file, symbols[i].name);
			dlclose(handle);
			return NULL;
		}
		memcpy(symbols[i].destination, &address, sizeof(address));
	}
	return handle;
}
