// What the text, the JSON and the page of several runs share.
#pragma once

#include "analysis/derived/diff.h"
#include "analysis/derived/recurrence.h"
#include "views/base/words.h"
#include "views/table/table.h"

namespace lagline::views {

/// The verdict in one line, and the lines that follow it.
std::string diff_headline(const analysis::Diff& diff);
std::vector<std::string> diff_leads(const analysis::Diff& diff);
void describe_diff(const analysis::Diff& diff, Fields& report);
/// Also `what` and `called from`, for layouts.
void describe_path(const analysis::ChangedPath& path, Fields& row);

std::string recurrence_headline(const analysis::Recurrence& recurrence);
void describe_recurrence(const analysis::Recurrence& recurrence, Fields& report);

}  // namespace lagline::views
