/* Each verb takes its arguments, with its own name first, and returns the exit status. */
#pragma once

typedef int verb_function(int argc, char **argv);

verb_function verb_show;
verb_function verb_watch;
verb_function verb_top;
verb_function verb_history;
verb_function verb_cgroups;
verb_function verb_stat;
verb_function verb_diff;
verb_function verb_list;
verb_function verb_status;
verb_function verb_doctor;
verb_function verb_reload;
verb_function verb_pause;
verb_function verb_resume;
verb_function verb_rules;
verb_function verb_record;
verb_function verb_blame;
