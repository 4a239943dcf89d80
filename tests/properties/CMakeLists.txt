target_sources(server_test PRIVATE batcher_test.cc dice.cc engine_test.cc upload_test.cc)
target_sources(tensor_test PRIVATE dice.cc round_trip_test.cc)
