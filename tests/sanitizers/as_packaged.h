// Included before anything else in a sanitized build.
//
// Under a sanitizer, the headers of Abseil, protobuf and gRPC change their types' layouts and poison their
// spare bytes. The packaged libraries know nothing of that, so the headers must not notice the sanitizer.
#pragma once

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
#define GRPC_ASAN_SUPPRESSED
#define GRPC_TSAN_SUPPRESSED
