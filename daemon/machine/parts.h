/* The steps of machine_read(), in their order. Each fills in its own fields. */
#pragma once

#include "daemon/machine/machine.h"
#include "daemon/machine/sysfs.h"

int topology_read(struct machine *machine, const struct machine *previous, struct error *error);
/* `cpuinfo` is NULL for the machine's usual file, which need not exist. */
int identity_read(struct machine *machine, const char *cpuinfo, struct error *error);
void pmus_read(struct machine *machine, const struct machine *previous);

/* The id of an Arm CPU, where each core type has its own. Otherwise NULL. */
const char *identity_read_midr(struct machine *machine, int cpu);
