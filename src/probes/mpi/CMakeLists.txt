lagline_sources(sources)
lagline_probe(mpi ${sources})
