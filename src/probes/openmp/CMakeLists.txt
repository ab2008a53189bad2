lagline_sources(sources)
lagline_probe(openmp ${sources})
