/* Only maps, which the daemon sizes and then gives to attribution.bpf.c. */
#include "daemon/kernel/more_accounts.bpf.h"

struct accounts_map accounts SEC(".maps");
struct account_of_map account_of SEC(".maps");
