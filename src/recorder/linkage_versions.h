// Exports, from a build against an older glibc, a function that only a later glibc has.
//
// Under its plain name, a program that asks for it at run time would be told that an old glibc has
// it. Under a version that is not the default, only programs that were linked against it get ours.
#pragma once

/// `function` must be exported under a name that begins with lagline_versioned_, and `version` be
/// listed in versions.map, as GLIBC_2.`minor`.
#define LAGLINE_EXPORT_FOR_GLIBC(minor, symbol, function)                          \
  asm(".globl " #function "_" #minor "\n.set " #function "_" #minor ", " #function \
      "\n.symver " #function "_" #minor ", " #symbol "@GLIBC_2." #minor);
