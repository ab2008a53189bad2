lagline_sources(sources)
lagline_probe(mpi ${sources})

# A vector load of words that were just stored one by one, such as a Frame's, stalls the processor.
target_compile_options(lagline_probe_mpi PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
