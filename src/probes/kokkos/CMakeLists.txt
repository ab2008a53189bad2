lagline_sources(sources)
lagline_probe(kokkos ${sources})
