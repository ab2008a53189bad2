# Needs no CUDA toolkit: nvidia/ states what it relies on, and opens the libraries at run time.
lagline_sources(sources)
file(GLOB nvidia_sources CONFIGURE_DEPENDS nvidia/*.cpp)
lagline_probe(cuda ${sources} ${nvidia_sources})

# `lagline doctor`, `lagline run` and the observer look for the libraries just as the probe does.
add_library(lagline_nvidia STATIC ${nvidia_sources})
target_link_libraries(lagline_nvidia PUBLIC ${CMAKE_DL_LIBS})
target_link_libraries(lagline PRIVATE lagline_nvidia)
