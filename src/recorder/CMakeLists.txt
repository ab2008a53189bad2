lagline_sources(sources)
lagline_guest_objects(lagline_recorder ${sources})
