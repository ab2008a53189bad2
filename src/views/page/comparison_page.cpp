// The data of the pages that compare runs. types.js describes it for the scripts.
#include "views/comparison.h"
#include "views/page/page_file.h"
#include "views/scaling.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::TreeChange;

struct ChangedStack {
  std::vector<std::string_view> frames;
  double before_s = 0;
  double after_s = 0;
};

/// Each function's own times. Those of callees below `least_s` count as its own.
void add_stacks(const TreeChange& node, double least_s, std::vector<std::string_view>& frames,
                std::vector<ChangedStack>& stacks) {
  ChangedStack own{frames, node.before_s, node.after_s};
  for (const auto& [name, child] : node.children) {
    if (std::max(child.before_s, child.after_s) < least_s) continue;
    own.before_s -= child.before_s;
    own.after_s -= child.after_s;
    frames.push_back(name);
    add_stacks(child, least_s, frames, stacks);
    frames.pop_back();
  }
  if (own.before_s > 0 || own.after_s > 0) stacks.push_back(std::move(own));
}

void describe_changed_stack(const ChangedStack& stack, Fields& row) {
  row.show("frames", kName, stack.frames);
  row.show("before_s", kSeconds, stack.before_s);
  row.show("time_s", kSeconds, stack.after_s);
}

}  // namespace

void write_diff_page(const analysis::Diff& diff, std::FILE* out) {
  constexpr double kLeastStackShare = 0.0002;
  std::vector<ChangedStack> stacks;
  std::vector<std::string_view> frames;
  add_stacks(diff.tree, kLeastStackShare * diff.before_s, frames, stacks);
  const auto describe = [&](Fields& page) {
    page.show("headline", kName, diff_headline(diff));
    page.show("leads", kName, diff_leads(diff));
    page.show("problems", kName, diff.notes);
    page.list("changed_stacks", "", {stacks, describe_changed_stack});
    const auto describe_tables = [&](Fields& tables) {
      tables.section = "What changed";
      describe_diff(diff, tables);
    };
    add_page_tables(describe_tables, page);
  };
  write_page_of(describe, out);
}

void write_recurrence_page(const analysis::Recurrence& recurrence, std::FILE* out) {
  std::vector<std::string> lines, skipped;
  lines.reserve(recurrence.scaling.size() + 1);
  for (const analysis::ScalingStudy& study : recurrence.scaling)
    lines.push_back(scaling_headline(study));
  lines.push_back(recurrence_headline(recurrence));
  skipped.reserve(recurrence.skipped.size());
  for (const analysis::SkippedRun& run : recurrence.skipped)
    skipped.push_back("skipped " + run.folder + ": " + run.reason);
  const auto describe = [&](Fields& page) {
    page.show("headline", kName, lines.front());
    page.show("leads", kName, std::span(lines).subspan(1));
    page.show("problems", kName, skipped);
    page.list("studies", "", {recurrence.scaling, describe_study});
    const auto describe_tables = [&](Fields& tables) {
      tables.section = "Scaling";
      for (const analysis::ScalingStudy& study : recurrence.scaling) exhibit_study(study, tables);
      tables.section = "Runs and machines";
      describe_recurrence(recurrence, tables);
    };
    add_page_tables(describe_tables, page);
  };
  write_page_of(describe, out);
}

}  // namespace lagline::views
