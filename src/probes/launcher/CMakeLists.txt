lagline_probe(launcher forwarding.cpp words.cpp)
