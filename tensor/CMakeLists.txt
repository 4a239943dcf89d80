add_library(gemmd_tensor 
  dtype.cc product.cc random.cc reference.cc sink.cc spec.cc tensor.cc text.cc
  files/array_file.cc files/mapped_file.cc files/npy.cc files/safetensors.cc)
target_link_libraries(gemmd_tensor
  PUBLIC absl::cord absl::inlined_vector absl::status_macros absl::statusor absl::str_format absl::strings absl::time
  PRIVATE absl::random_distributions nlohmann_json::nlohmann_json re2::re2)
