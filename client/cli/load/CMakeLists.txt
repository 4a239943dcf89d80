target_sources(gemmctl PRIVATE command.cc probes.cc tally.cc)
target_link_libraries(gemmctl PRIVATE absl::check hdr_histogram::hdr_histogram)
