#pragma once

#include "analysis/reduce/extension.h"
#include "format/symbol_table.h"

namespace lagline::analysis {

/// Gives each parallel region the name of its function, which the probe could not know. Call it
/// before anything reads the catalog's names.
void name_parallel_regions(format::Catalog& catalog, const format::SymbolTable& symbols);

/// Fills `Result::parallel_regions`.
std::unique_ptr<Extension> make_openmp_extension();
/// Sorts the regions.
void conclude_openmp(Result& result);

}  // namespace lagline::analysis
