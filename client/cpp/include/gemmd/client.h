// What a program needs to use gemmd: the client, tensors in memory, and .npy files.
#pragma once

#include "client/cpp/client.h"  // IWYU pragma: export
#include "tensor/files/npy.h"   // IWYU pragma: export
