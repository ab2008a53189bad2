lagline_sources(sources)
lagline_probe(threads ${sources})
