/*
 * Nothing is kept for a cgroup that is not matched: the kernel charges its nearest ancestor that
 * has an account. A new cgroup gets a spare account at once, and gives it back if it is not
 * matched.
 */
#include "daemon/collect/cgroup/tree.h"

#include <fcntl.h>
#include <mntent.h>
#include <search.h>
#include <sys/stat.h>

#include "base/directory.h"
#include "daemon/collect/cgroup/path.h"
#include "daemon/collect/cgroup/pool.h"
#include "daemon/kernel/files.h"
#include "daemon/kernel/kernel.h"

enum {
	/* With no background sweep, vanished cgroups would otherwise use up the accounts. */
	MOST_CLOSING = 256,
	NOTICES_PER_TURN = 256,
	MOST_NOTICES = ATTRIBUTION_RING_SIZE / 24,
	MOST_OVERFLOWING = ATTRIBUTION_CGROUPS - CGROUP_LIMIT,
	/* Any user with a delegated subtree can nest cgroups. Nothing past this is matched. */
	PATH_LIMIT = ATTRIBUTION_PATH_SIZE - 2,
};

/* A matched cgroup. */
struct node {
	uint64_t id;
	uint32_t account;
	uint64_t scan; /* the last that it was there for */
};

struct cgroup_tree {
	struct tree_context context;
	const struct attribution_maps *maps;
	struct event *notices;
	char *mount;
	void *nodes; /* a tsearch() tree */
	uint64_t scans;
	uint64_t lost_notices;
	uint64_t lost_cgroups;
	size_t overflow;	/* nodes with ACCOUNT_OVERFLOW */
	size_t without_account; /* matched cgroups with no node, as of the last scan */
	bool settled_cpus;	/* by itself, since the last sweep */

	struct account_pool unused;
	/* No cgroup has these, but a CPU may charge them until it is settled. */
	struct account_set closing;
	size_t closing_count;
	uint64_t closed_at;			       /* the last of them */
	struct cgroup_row *rows[ATTRIBUTION_ACCOUNTS]; /* NULL for one that is not used */
};

char *cgroup_find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));)
		if (streq(mount->mnt_type, "cgroup2"))
			found = xstrdup(mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return found;
}

static void open_account(struct cgroup_tree *tree, uint32_t account, struct cgroup_row *row)
{
	account_set_add(&tree->maps->globals->used, account);
	tree->rows[account] = row;
	row->users++;
}

static void drop_user(const struct cgroup_tree *tree, uint32_t account)
{
	cgroup_table_drop_users(tree->context.table, tree->rows[account], 1);
}

static void close_account(struct cgroup_tree *tree, uint32_t account)
{
	account_set_add(&tree->closing, account);
	tree->closing_count++;
	tree->closed_at = kernel_now();
}

static int compare_nodes(const void *a, const void *b)
{
	return compare_u64(&((const struct node *)a)->id, &((const struct node *)b)->id);
}

static struct node *find_node(const struct cgroup_tree *tree, uint64_t id)
{
	struct node **found = tfind(&(struct node){ .id = id }, &tree->nodes, compare_nodes);

	return found ? *found : NULL;
}

static void add_node(struct cgroup_tree *tree, uint64_t id, uint32_t account)
{
	struct node *node = xmalloc(sizeof(*node));

	*node = (struct node){ id, account, tree->scans };
	if (!tsearch(node, &tree->nodes, compare_nodes))
		exit_out_of_memory();
	if (account == ACCOUNT_OVERFLOW) {
		tree->overflow++;
		tree->rows[account]->users++;
	}
}

static void remove_node(struct cgroup_tree *tree, struct node *node)
{
	attribution_set_account(tree->context.attribution, node->id, ACCOUNT_ROOT);
	if (node->account == ACCOUNT_OVERFLOW) {
		tree->overflow--;
		drop_user(tree, node->account);
	} else {
		close_account(tree, node->account);
	}
	tdelete(node, &tree->nodes, compare_nodes);
	free(node);
}

static void give_account(struct cgroup_tree *tree, uint64_t id, struct cgroup_row *row)
{
	uint32_t account = ACCOUNT_ROOT;

	if (row->position != ROW_OVERFLOW)
		account = account_pool_take(&tree->unused);
	else if (tree->overflow < MOST_OVERFLOWING)
		account = ACCOUNT_OVERFLOW;
	if (account >= ACCOUNT_FIRST_FREE)
		open_account(tree, account, row);
	if (account != ACCOUNT_ROOT &&
	    attribution_set_account(tree->context.attribution, id, account) == 0) {
		add_node(tree, id, account);
		return;
	}
	if (account >= ACCOUNT_FIRST_FREE)
		close_account(tree, account);
	tree->without_account++;
}

static void match_cgroup(struct cgroup_tree *tree, uint64_t id, const char *path)
{
	struct cgroup_row *row = cgroup_table_find(tree->context.table, path);
	struct node *node = find_node(tree, id);

	if (node && tree->rows[node->account] == row) {
		node->scan = tree->scans;
		return;
	}
	if (node)
		remove_node(tree, node);
	/* One that has a spare is left to its notice, which is on the way. */
	if (row && attribution_find_account(tree->context.attribution, id) == ACCOUNT_ROOT)
		give_account(tree, id, row);
}

/* On cgroup v2 a directory's inode number is the cgroup's id. */
static void scan_directory(struct cgroup_tree *tree, int parent_fd, const char *name,
			   struct text *path)
{
	AUTO_DIRECTORY DIR *directory = directory_adopt(cgroup_folder_open(parent_fd, name));
	size_t length = path->length;

	FOR_EACH_DIRENT(entry, directory) {
		if (entry->d_type != DT_DIR)
			continue;
		cgroup_path_append(path, entry->d_name);
		if (path->length <= PATH_LIMIT) {
			match_cgroup(tree, entry->d_ino, text_string(path));
			scan_directory(tree, dirfd(directory), entry->d_name, path);
		}
		path->length = length;
	}
}

struct stale_nodes {
	uint64_t scan;
	ARRAY(struct node *) nodes;
};

static void note_if_stale(const void *entry, VISIT visit, void *context)
{
	struct node *node = *(struct node *const *)entry;
	struct stale_nodes *stale = context;

	if ((visit == postorder || visit == leaf) && node->scan != stale->scan)
		*ARRAY_PUSH(NULL, &stale->nodes) = node;
}

static void set_fixed_rows(struct cgroup_tree *tree)
{
	struct cgroup_table *table = tree->context.table;

	if (tree->rows[ACCOUNT_ROOT])
		drop_user(tree, ACCOUNT_ROOT);
	tree->rows[ACCOUNT_ROOT] =
		cgroup_table_find(table, "/") ?: table->rows.items[ROW_UNMATCHED];
	tree->rows[ACCOUNT_ROOT]->users++;
	tree->rows[ACCOUNT_OVERFLOW] = table->rows.items[ROW_OVERFLOW];
	if (tree->rows[ACCOUNT_IDLE])
		drop_user(tree, ACCOUNT_IDLE);
	tree->rows[ACCOUNT_IDLE] = cgroup_table_idle(table) ?: tree->rows[ACCOUNT_ROOT];
	tree->rows[ACCOUNT_IDLE]->users++;
}

void cgroup_tree_rematch(struct cgroup_tree *tree)
{
	const struct attribution_globals *globals = tree->maps->globals;
	struct stale_nodes stale = { .scan = ++tree->scans };
	uint64_t lost_cgroups = globals->lost_cgroups;
	AUTO_TEXT struct text path = { 0 };

	*tree->context.lost += lost_cgroups - tree->lost_cgroups;
	tree->lost_cgroups = lost_cgroups;
	tree->lost_notices = globals->lost_notices;
	tree->without_account = 0;
	set_fixed_rows(tree);
	scan_directory(tree, AT_FDCWD, tree->mount, &path);
	twalk_r(tree->nodes, note_if_stale, &stale);
	FOR_EACH(node, &stale.nodes)
		remove_node(tree, *node);
	free(stale.nodes.items);
}

/* In a cgroup namespace, the kernel's path starts above the daemon's root. */
static struct cgroup_row *match_notice(struct cgroup_tree *tree, struct cgroup_notice *notice)
{
	size_t length = strlen(notice->path);
	char *rest = notice->path + length;
	AUTO_TEXT struct text path = { 0 };

	if (length == 0 || length > PATH_LIMIT)
		return NULL;
	for (size_t slashes = 0; slashes < notice->depth && rest > notice->path;)
		slashes += *--rest == '/';
	for (rest++; rest;)
		cgroup_path_append(&path, strsep(&rest, "/"));
	return path.length <= PATH_LIMIT
		       ? cgroup_table_find(tree->context.table, text_string(&path))
		       : NULL;
}

static struct cgroup_row *row_of_ancestor(const struct cgroup_tree *tree,
					  const struct cgroup_notice *notice)
{
	return tree->rows[notice->ancestor_account] ?: tree->rows[ACCOUNT_ROOT];
}

static void take_new_cgroup(struct cgroup_tree *tree, struct cgroup_notice *notice)
{
	struct cgroup_row *row = match_notice(tree, notice);

	if (notice->account == ACCOUNT_ROOT) {
		*tree->context.lost += row != NULL;
	} else if (row && row->position != ROW_OVERFLOW) {
		open_account(tree, notice->account, row);
		add_node(tree, notice->id, notice->account);
	} else {
		attribution_set_account(tree->context.attribution, notice->id, ACCOUNT_ROOT);
		open_account(tree, notice->account, row ?: row_of_ancestor(tree, notice));
		close_account(tree, notice->account);
	}
	if (row && !find_node(tree, notice->id))
		give_account(tree, notice->id, row);
}

static void take_notices(struct cgroup_tree *tree, size_t most)
{
	struct cgroup_notice notice;

	for (; most > 0 && attribution_next_notice(tree->context.attribution, &notice); most--) {
		struct node *node = find_node(tree, notice.id);

		if (notice.depth > 0)
			take_new_cgroup(tree, &notice);
		else if (node)
			remove_node(tree, node);
	}
	if (most > 0 && tree->maps->globals->lost_notices != tree->lost_notices)
		cgroup_tree_rematch(tree);
	account_pool_give_spares(&tree->unused);
}

static void release_accounts(struct cgroup_tree *tree, const struct account_set *accounts)
{
	FOR_EACH_ACCOUNT(account, accounts) {
		account_set_remove(&tree->maps->globals->used, account);
		drop_user(tree, account);
		tree->rows[account] = NULL;
		account_pool_put(&tree->unused, (uint16_t)account);
	}
}

/* Only those that were closing before the CPUs were settled are done with. */
static void take_settled(struct cgroup_tree *tree, const struct noted_tick *tick,
			 struct account_set *ret)
{
	if (tick && tick->note.due < tree->closed_at)
		return;
	*ret = tree->closing;
	tree->closing = (struct account_set){ 0 };
	tree->closing_count = 0;
}

/* The notices that wait may be from after a note. */
void cgroup_tree_collect(struct cgroup_tree *tree, const struct noted_tick *tick)
{
	const struct tree_context *context = &tree->context;
	const struct charged_rows rows = { tree->maps, tree->rows, context->table, context->sources,
					   context->waits };
	struct account_set settled = { 0 };

	take_settled(tree, tick, &settled);
	tree->settled_cpus = false;
	if (tick) {
		charges_collect_noted(&rows, tick);
	} else {
		take_notices(tree, MOST_NOTICES);
		charges_collect(&rows);
	}
	FOR_EACH_ACCOUNT(account, &settled)
		charges_collect_account(&rows, account);
	release_accounts(tree, &settled);
	if (tree->without_account > 0 && account_pool_count(&tree->unused) > 0 &&
	    tree->overflow < MOST_OVERFLOWING / 2)
		cgroup_tree_rematch(tree);
	account_pool_give_spares(&tree->unused);
}

static void on_notices(UNUSED int fd, UNUSED short what, void *context)
{
	struct cgroup_tree *tree = context;
	AUTO_RELEASE_NOTES struct notes *held = notes_hold(tree->maps->notes);

	if (held)
		tree->context.host.take_notes(tree->context.host.context);
	take_notices(tree, NOTICES_PER_TURN);
	if (tree->closing_count < MOST_CLOSING)
		return;
	FOR_EACH_CPU(cpu, tree->context.cpus)
		attribution_settle(tree->context.attribution, cpu);
	cgroup_tree_collect(tree, NULL);
	tree->settled_cpus = true;
}

bool cgroup_tree_settled_cpus(const struct cgroup_tree *tree)
{
	return tree->settled_cpus;
}

struct cgroup_tree *cgroup_tree_new(const char *mount, struct tree_context context)
{
	struct cgroup_tree *tree = xcalloc(1, sizeof(*tree));
	struct stat root;

	tree->context = context;
	tree->maps = attribution_maps(context.attribution);
	tree->mount = xstrdup(mount);
	for (uint32_t account = 0; account < ACCOUNT_FIRST_FREE; account++)
		account_set_add(&tree->maps->globals->used, account);
	account_pool_init(&tree->unused, context.attribution);
	tree->maps->globals->root = stat(mount, &root) == 0 ? root.st_ino : 0;
	tree->notices = event_new(context.host.loop, attribution_notice_fd(context.attribution),
				  EV_READ | EV_PERSIST, on_notices, tree);
	event_add(tree->notices, NULL);
	cgroup_tree_rematch(tree);
	return tree;
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	if (!tree)
		return;
	for (size_t account = 0; account < ATTRIBUTION_ACCOUNTS; account++)
		if (tree->rows[account])
			cgroup_table_drop_users(tree->context.table, tree->rows[account],
						account == ACCOUNT_OVERFLOW ? tree->overflow : 1);
	tdestroy(tree->nodes, free);
	event_free(tree->notices);
	free(tree->mount);
	free(tree);
}

size_t cgroup_tree_overflow(const struct cgroup_tree *tree)
{
	return tree->overflow + tree->without_account;
}
