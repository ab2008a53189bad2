lagline_sources(sources)
lagline_probe(posix ${sources})
