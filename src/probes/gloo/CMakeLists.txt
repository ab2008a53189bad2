lagline_sources(sources)
lagline_probe(gloo ${sources})
