/* Each verb takes its arguments, with its own name first, and returns the exit status. */
#pragma once

typedef int verb_function(int argc, char **argv);

verb_function verb_rules;
