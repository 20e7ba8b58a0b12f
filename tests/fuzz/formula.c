/* Any text is a well-formed tree of bounded height, or is refused with a column. */
#include "daemon/config/formula.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_tree(const struct formula *node)
{
	size_t operands = node->kind > FORMULA_IF ? 2 : node->kind == FORMULA_IF ? 3 : 0;

	if (node->height == 0 || node->height > FORMULA_HEIGHT_LIMIT ||
	    (node->kind == FORMULA_NAME && !*node->name))
		abort();
	for (size_t i = 0; i < operands; i++) {
		if (node->operands[i]->height >= node->height)
			abort();
		check_tree(node->operands[i]);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	/* On the heap, where the sanitizer sees a read past its end. */
	AUTO_FREE char *text = strndup((const char *)data, size);
	struct error error = { "" };
	const struct formula *tree = formula_parse(&arena, text, &error);

	if (tree)
		check_tree(tree);
	else if (!after_prefix(error.text, "column "))
		abort();
	return 0;
}
