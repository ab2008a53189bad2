// How the run was made.
#include <fmt/format.h>

#include "analysis/derived/setup_facts.h"
#include "views/report/report.h"

namespace lagline::views {
namespace {

template <class T>
std::vector<T> in_order(const std::set<T>& items) {
  return {items.begin(), items.end()};
}

void describe_variable(const std::pair<std::string, std::set<std::string>>& variable, Fields& row) {
  row.add("name", kName, variable.first, "Such as `OMP_NUM_THREADS`");
  row.add("values", kName, in_order(variable.second), "Several if the ranks differ");
}

void describe_build(const std::pair<std::string, std::string>& library, Fields& row) {
  row.add("path", kName, library.first, "The file");
  row.add("build_id", kWord, library.second, "In hex, or for a file with none `file-SIZE-MTIME`");
}

}  // namespace

void describe_setup(const Result& result, Fields& report) {
  const analysis::Setup& setup = result.setup;
  report.object("setup", "[How the run was made](runs.md#what-a-run-knows)", [&](Fields& row) {
    using Variables = decltype(setup.variables)::value_type;
    row.add("label", kName, unless_empty(setup.label), "From `--label`");
    row.add("job_id", kName, unless_empty(setup.job_id), "The scheduler's");
    row.add("threads", kCount, setup.threads, "The most that did some work in one rank");
    row.add("cpus_per_rank", kCount, in_order(setup.cpus_per_rank),
            "On how many CPUs a rank may run: each number that occurs");
    row.add("cpu_models", kName, in_order(setup.cpu_models), "Empty if they are not known");
    row.add("arguments", kName, setup.arguments, "The first rank's, as a list, with `--keep-args`");
    row.add("has_variables", kFlag, setup.variables.has_value(), "Whether they could be read");
    row.list("variables", "Those that bear on speed",
             {entries_of(setup.variables.value_or(Variables())), describe_variable});
    row.list("libraries", "The files in which a call or a sample was seen",
             {in_order(setup.libraries), describe_build});
  });
  const Table facts(analysis::setup_facts(result),
                    [](const analysis::SetupFact& fact, Fields& row) {
                      row.show("what", kName, fact.name);
                      row.show("value", kName, fact.value);
                      row.hidden = fact.kind == analysis::SetupFact::library;
                    });
  report.exhibit(facts, {.title = "How the run was made", .columns = {"what", "value"}});
}

}  // namespace lagline::views
